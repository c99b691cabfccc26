//go:build linux

package desk

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"sublet/internal/hubapi"
	"sublet/test/testenv"
)

// Server is a desk on which a hub runs.
type Server struct {
	*Desk
	Process *Process
	// URL stays the same when the hub is started again.
	URL   string
	flags []string
}

// NewServer starts a hub on a free port of the loopback interface.
func NewServer(tb testing.TB, flags ...string) *Server {
	s := &Server{Desk: New(tb), flags: flags}
	s.Serve()
	return s
}

var announced = regexp.MustCompile(`https?://(127\.[0-9.]+:\d+)`)

// Serve starts the hub, and waits until it has read its database.
func (s *Server) Serve() {
	s.Helper()
	// Other sockets take their ports on 127.0.0.1, so this one stays free while the hub is down.
	address := "127.0.87.50:0"
	if found := announced.FindStringSubmatch(s.URL); found != nil {
		address = found[1]
	}
	s.Process = s.Start(append([]string{"hub", "--listen", address}, s.flags...)...)
	testenv.Eventually(s, "the hub to start", func() bool { return announced.MatchString(s.Process.Printed()) })
	s.URL = announced.FindString(s.Process.Printed())
}

// TokenFile makes a token with the flags of `hub token create`, and returns its file.
func (s *Server) TokenFile(flags ...string) string {
	s.Helper()
	file, err := os.CreateTemp(s.Dir, "token")
	s.Must(err)
	_, err = file.WriteString(s.Sublet(append([]string{"hub", "token", "create"}, flags...)...))
	s.Must(err, file.Close())
	return file.Name()
}

// Flags returns those with which a command calls the hub with a new token.
func (s *Server) Flags(role hubapi.Role, name string) []string {
	s.Helper()
	if role == hubapi.Enrol {
		return []string{"--hub", s.URL, "--token-file", s.TokenFile("--enrol", "--name", name)}
	}
	return []string{"--hub", s.URL, "--token-file", s.TokenFile("--role", string(role), "--name", name)}
}

// Client returns one with a new token.
func (s *Server) Client(role hubapi.Role, name string) *hubapi.Client {
	s.Helper()
	secret := s.Sublet("hub", "token", "create", "--role", string(role), "--name", name)
	client, err := hubapi.NewClient(hubapi.Address{URL: s.URL}, strings.TrimSpace(secret))
	s.Must(err)
	s.Cleanup(client.Close)
	return client
}
