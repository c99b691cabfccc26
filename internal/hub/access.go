package hub

import (
	"errors"
	"net"
	"slices"

	"sublet/internal/hub/store"
	"sublet/internal/hubapi"
	"sublet/internal/model/forecast/hazard"
)

// Caller is whoever showed a valid token.
type Caller struct {
	// Token is the token's number.
	Token int64
	Role  hubapi.Role
	// Name is an agent's machine, an enrolment's room, or a person.
	Name string
	// Account is a person's user name in the batch system. It may be empty.
	Account string
}

// People are the roles that may look at the fleet and reserve it.
var People = []hubapi.Role{hubapi.User, hubapi.Admin}

// Require refuses a caller who has none of the roles.
func (c Caller) Require(roles ...hubapi.Role) error {
	if !slices.Contains(roles, c.Role) {
		return refuse(Forbidden, "this takes a token with the role %s, and yours has the role %s", roles[0], c.Role)
	}
	return nil
}

// sees reports whether the caller may see the room's machines one by one. A desk's
// forecast is its owner's timetable.
func (c Caller) sees(r room) bool { return c.Role == hubapi.Admin || r.Shared }

// shows reports whether the caller may see a machine. Only an admin sees one that
// has been removed, since it may have been private.
func (h *Hub) shows(caller Caller, name string) bool {
	return caller.Role == hubapi.Admin || h.isShared(name)
}

func (h *Hub) isShared(name string) bool {
	h.mu.RLock()
	defer h.mu.RUnlock()
	m := h.inventory.machines[name]
	return m != nil && h.inventory.rooms[m.Room].Shared
}

// mayAskFor reports whether the caller may ask for just this room, and see its mean.
func (c Caller) mayAskFor(g group) bool { return c.sees(g.room) || len(g.machines) >= hazard.MinRoom }

// Authenticate returns who a secret belongs to, and counts one request against
// their rate. An invalid secret counts against the address that sent it.
func (h *Hub) Authenticate(secret, address string) (Caller, error) {
	token, err := store.Token{}, store.ErrNotFound
	if hubapi.RoleOf(secret) != "" {
		token, err = h.store.TokenFor(secret)
	}
	caller, err := h.callerFor(token, err)
	if KindOf(err) == Unauthenticated {
		host, _, _ := net.SplitHostPort(address)
		if !h.limiter.allows(rateKey{address: host}, anonymousRate, h.Now()) {
			return caller, errTooFast
		}
	}
	return caller, err
}

// AuthenticateSession is Authenticate for a browser session, which remembers a token's number.
func (h *Hub) AuthenticateSession(token int64) (Caller, error) {
	return h.callerFor(h.store.Token(token))
}

var errTooFast = refuse(RateLimited, "too many requests; wait a second, and try again")

func (h *Hub) callerFor(token store.Token, err error) (Caller, error) {
	now := h.Now()
	switch {
	case errors.Is(err, store.ErrNotFound):
		return Caller{}, refuse(Unauthenticated, "this hub does not know that token; `sublet hub token create` makes one")
	case err != nil:
		return Caller{}, err
	case !token.Revoked.IsZero():
		return Caller{}, refuse(Unauthenticated, "that token was revoked; ask the administrator for another")
	case !token.Valid(now):
		return Caller{}, refuse(Unauthenticated, "that token has expired; ask the administrator for another")
	}
	caller, allowed := Caller{token.ID, token.Role, token.Name, token.Account}, personRate
	if caller.Role == hubapi.Agent {
		allowed = agentRate
	}
	if !h.limiter.allows(rateKey{token: token.ID}, allowed, now) {
		return Caller{}, errTooFast
	}
	return caller, nil
}

// groupsIn returns the named room, or every room if the name is empty. It refuses a
// caller who is not one of the People.
func (h *Hub) groupsIn(caller Caller, name string) ([]group, error) {
	if err := caller.Require(People...); err != nil {
		return nil, err
	}
	groups, err := h.groups()
	if err != nil {
		return nil, err
	}
	return within(groups, caller, name)
}

func within(groups []group, caller Caller, name string) ([]group, error) {
	if name == "" {
		return groups, nil
	}
	if i := slices.IndexFunc(groups, func(g group) bool { return g.Name == name && caller.mayAskFor(g) }); i >= 0 {
		return groups[i : i+1], nil
	}
	return nil, refuse(Invalid, "there is no room %.80q that you can ask for; `sublet reserve rooms` lists them", name)
}
