package uplink

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"sublet/internal/host/statefile"
	"sublet/internal/hubapi"
)

const (
	membershipFile    = "hub.json"
	membershipVersion = 1
)

// membership is the machine's own token, and the hub that it is for.
type membership struct {
	Version int `json:"version"`
	hubapi.Address
	Secret string `json:"token"`
	// Machine is the name that was enrolled, and Enrolment the hash of the token that
	// did it. Both are empty for a token that an administrator made.
	Machine   string `json:"machine,omitempty"`
	Enrolment string `json:"enrolment,omitempty"`
}

// readMembership returns the zero value if the machine has joined no hub.
func readMembership(stateDir string) (m membership, err error) {
	err = statefile.Read(filepath.Join(stateDir, membershipFile), membershipVersion, &m)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return m, fmt.Errorf("%w; remove the file, and give the agent a new token", err)
	}
	return m, nil
}

func (m membership) write(stateDir string) error {
	m.Version = membershipVersion
	return statefile.Write(filepath.Join(stateDir, membershipFile), m)
}

func fingerprint(secret string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(secret))) }

// newMembership returns a membership that the hub has yet to accept.
func (o Options) newMembership() membership {
	return membership{Address: o.Address, Secret: hubapi.NewSecret(hubapi.Agent), Machine: o.Machine, Enrolment: fingerprint(o.Secret)}
}

// choose returns the membership to use, given the stored one. A token that was
// enrolled under another name is not this machine's: the disk was cloned.
func (o Options) choose(stored membership) (membership, error) {
	role := hubapi.RoleOf(o.Secret)
	own := strings.TrimRight(stored.URL, "/") == strings.TrimRight(o.URL, "/") && (stored.Machine == "" || stored.Machine == o.Machine)
	switch {
	case role == hubapi.Agent:
		return membership{Address: o.Address, Secret: o.Secret}, nil
	case role != "" && role != hubapi.Enrol:
		return stored, fmt.Errorf("that token has the role %s; an agent takes one made with --role agent, or with --enrol", role)
	case own:
		stored.Address = o.Address
		return stored, nil
	case role == hubapi.Enrol:
		return o.newMembership(), nil
	default:
		return stored, fmt.Errorf("%s has not joined %s; give it a token with --token-file", o.Machine, o.URL)
	}
}

// HasJoined reports whether the folder holds a token for the hub in the options.
func HasJoined(stateDir string, o Options) bool {
	o.Secret = ""
	stored, err := readMembership(stateDir)
	if err == nil {
		_, err = o.choose(stored)
	}
	return err == nil
}
