package hub

import (
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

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
	_, room := h.locate(name)
	return room != nil && room.Shared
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

// rateLimit is a token bucket: the requests a second, and how many may come at once.
type rateLimit struct {
	steady rate.Limit
	burst  int
}

var (
	personRate    = rateLimit{100, 1000}
	agentRate     = rateLimit{2, 60}
	anonymousRate = rateLimit{10, 200}
)

// maxRateKeys bounds the memory that addresses with no valid token can take.
const maxRateKeys = 100_000

// rateKey is the token, or else the address, that a request counts against.
type rateKey struct {
	token   int64
	address string
}

// rateLimiter limits the rate of requests. Its zero value is ready for use.
type rateLimiter struct {
	mu      sync.Mutex
	buckets map[rateKey]*rate.Limiter
}

func (p *rateLimiter) allows(who rateKey, allowed rateLimit, now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.buckets == nil || len(p.buckets) >= maxRateKeys {
		p.buckets = map[rateKey]*rate.Limiter{}
	}
	if p.buckets[who] == nil {
		p.buckets[who] = rate.NewLimiter(allowed.steady, allowed.burst)
	}
	return p.buckets[who].AllowN(now, 1)
}
