package hub

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sublet/internal/engine"
	"sublet/internal/format"
	"sublet/internal/hub/store"
	"sublet/internal/hubapi"
)

// DefaultEnrolmentLife is long enough to walk through a room, or to run a rollout.
const DefaultEnrolmentLife = 24 * time.Hour

// CheckName refuses what cannot name a machine, a room or a person.
func CheckName(name string) error {
	switch {
	case name == "" || name != strings.TrimSpace(name):
		return errors.New("a name cannot be empty, or begin or end with a space")
	case name == format.EveryMachine || name == "." || name == "..":
		return fmt.Errorf("%q cannot be a name", name)
	}
	return format.CheckName(name)
}

// Grant says what a new token is for.
type Grant struct {
	Role hubapi.Role
	// Name is an agent's machine, an enrolment's room, or a person.
	Name string
	// Account is a person's in the batch system. If it is empty, their name is
	// taken, unless no account can have that name.
	Account string
	// Life is for ever if it is zero, except for an enrolment.
	Life time.Duration
}

// Check refuses a grant that no token can have.
func (g Grant) Check() error {
	switch err := CheckName(g.Name); {
	case err != nil, g.Account == "":
		return err
	case !slices.Contains(People, g.Role):
		return errors.New("only a user or an admin has an account")
	default:
		return engine.CheckUser(g.Account)
	}
}

// LacksAccount reports whether the grant is for a person whose name cannot be their account.
func (g Grant) LacksAccount() bool {
	return g.Account == "" && slices.Contains(People, g.Role) && CheckName(g.Name) == nil && engine.CheckUser(g.Name) != nil
}

// Issue stores a new token, and returns its secret. That cannot be had again.
func Issue(fleet *store.Fleet, grant Grant, now time.Time) (secret string, err error) {
	if err := grant.Check(); err != nil {
		return "", err
	}
	token := store.Token{Role: string(grant.Role), Name: grant.Name, Account: grant.Account, Created: now}
	if token.Account == "" && slices.Contains(People, grant.Role) && engine.CheckUser(grant.Name) == nil {
		token.Account = grant.Name
	}
	if grant.Life > 0 {
		token.Expires = now.Add(grant.Life)
	} else if grant.Role == hubapi.Enrol {
		token.Expires = now.Add(DefaultEnrolmentLife)
	}
	secret = hubapi.NewSecret(grant.Role)
	return secret, fleet.AddToken(secret, token)
}
