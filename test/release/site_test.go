//go:build linux

package release

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	// These are the paths that isolate provides.
	binary, siteDir = "/run/bin/sublet", "/run/site"
	hubURL          = "http://127.0.0.1:8750"
	// patience bounds a failure, and measures nothing.
	patience = 90 * time.Second
)

// site is a fresh copy of the folders that the release made. There is room for only
// one at a time, so no test is parallel.
type site struct {
	*testing.T
	facts
	env []string
	// user, if set, is who runs the commands.
	user *syscall.Credential
}

// newSite unpacks the fixtures, in which the owner has long been away. When the test
// ends, its facts are compared with the release's.
func newSite(t *testing.T) *site {
	if cannotIsolate != nil {
		missing(t, cannotIsolate)
	}
	s := &site{T: t, facts: facts{}, env: []string{
		"PATH=/usr/bin:/bin", "TZ=UTC", "HOME=" + siteDir + "/keep", "SUBLET_CONFIG=" + siteDir + "/config.toml",
		"SUBLET_PRESENCE=file:" + siteDir + "/keyboard", "SUBLET_POLICY=timeout", "SUBLET_MAX_LOAD=0", "SUBLET_SEED_HISTORY=false",
	}}
	old, _ := filepath.Glob(siteDir + "/*")
	for _, path := range old {
		s.must(os.RemoveAll(path))
	}
	if output, err := exec.Command("tar", "-xzf", "testdata/site.tar.gz", "-C", siteDir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	t.Cleanup(func() { s.compare(t) })
	return s
}

func (s *site) must(errs ...error) {
	s.Helper()
	if err := errors.Join(errs...); err != nil {
		s.Fatal(err)
	}
}

// with returns the site with more variables in the commands' environment.
func (s *site) with(variables ...string) *site {
	next := *s
	next.env = append(append([]string{}, s.env...), variables...)
	return &next
}

// in returns the site with a state folder chosen.
func (s *site) in(folder string) *site { return s.with("SUBLET_STATE_DIR=" + siteDir + "/" + folder) }

// as returns the site as another user has it.
func (s *site) as(user uint32) *site {
	next := *s
	next.user = &syscall.Credential{Uid: user, Gid: user}
	return &next
}

// read returns a file's text, or nothing if there is no such file.
func (s *site) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(siteDir, name))
	return string(text)
}

func (s *site) write(name, text string) {
	s.must(os.WriteFile(filepath.Join(siteDir, name), []byte(text), 0o644))
}

func (s *site) command(program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	s.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = siteDir, s.env, &syscall.SysProcAttr{Credential: s.user}
	cmd.WaitDelay = time.Second
	return cmd
}

// try runs sublet with the words of a line, and then more.
func (s *site) try(line string, more ...string) (stdout, stderr string, status int) {
	var results, complaints strings.Builder
	cmd := s.command(binary, append(strings.Fields(line), more...)...)
	cmd.Stdout, cmd.Stderr = &results, &complaints
	if err := cmd.Run(); cmd.ProcessState == nil {
		s.Fatal(err)
	}
	return results.String(), complaints.String(), cmd.ProcessState.ExitCode()
}

// sublet runs a command that must succeed, and returns its results.
func (s *site) sublet(line string, more ...string) string {
	s.Helper()
	stdout, stderr, status := s.try(line, more...)
	if status != 0 {
		s.Fatalf("sublet %s exits with %d:\n%s", line, status, stderr)
	}
	return stdout
}

// object is a JSON object, as it was decoded.
type object = map[string]any

func (s *site) decode(text string) (value any) {
	s.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		s.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

// report runs a command with --json, and returns the object that it prints.
func (s *site) report(line string) object {
	s.Helper()
	return s.decode(s.sublet(line, "--json")).(object)
}

// process is a program that is left running.
type process struct {
	// printed returns its output so far, and stop ends it with SIGTERM and waits.
	printed func() string
	stop    func()
}

func (s *site) start(line string, more ...string) process {
	return s.launch(s.command(binary, append(strings.Fields(line), more...)...))
}

func (s *site) launch(cmd *exec.Cmd) process {
	log, err := os.CreateTemp(siteDir, "log")
	s.must(err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	s.must(cmd.Start())
	p := process{
		printed: func() string { return s.read(filepath.Base(log.Name())) },
		stop: func() {
			_ = cmd.Process.Signal(syscall.SIGTERM)
			_ = cmd.Wait()
		},
	}
	s.Cleanup(func() {
		p.stop()
		if s.Failed() {
			s.Logf("%v printed:\n%s", cmd.Args, p.printed())
		}
	})
	return p
}

func (s *site) await(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("waited %v for %s", patience, what)
		}
	}
}

// awaitStatus returns the first status in which a key has the value.
func (s *site) awaitStatus(key string, value any) (status object) {
	s.Helper()
	s.await("the status to have its "+key, func() bool {
		status = s.report("status")
		return status[key] == value
	})
	return status
}

// serve starts a hub on the stored folder. It keeps history for as long as a hub can,
// so the fixtures must be renewed within ten years.
func (s *site) serve() {
	s.Helper()
	hub := s.in("hub").start("hub --retention 3650d --preload none")
	s.await("the hub", func() bool { return strings.Contains(hub.printed(), hubURL) })
}

func (s *site) token(name string) string { return strings.TrimSpace(s.read("tokens/" + name)) }

// call asks the hub with a token, if it is given one. A route is a method and a path.
func (s *site) call(token, route, body string) (status int, answer string) {
	s.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequest(method, hubURL+path, strings.NewReader(body))
	s.must(err)
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return s.answer((&http.Client{Timeout: patience}).Do(request))
}

func (s *site) answer(response *http.Response, err error) (status int, answer string) {
	s.Helper()
	s.must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	s.must(err)
	return response.StatusCode, string(text)
}
