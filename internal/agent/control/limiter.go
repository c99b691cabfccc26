package control

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"sublet/internal/host/account"
	"sublet/internal/model/user"
)

// The limits on callers other than the agent's own user and root.
const (
	maxConnsPerUser   = 32
	maxStreamsPerUser = 8
	maxConns          = 512
	// A user's requests are taken one at a time, with a gap after each. An override
	// gets the longer one, because it is written to the disk.
	queryGap    = 5 * time.Millisecond
	overrideGap = 50 * time.Millisecond
)

// Caller is who is at the other end of a connection, according to the kernel.
type Caller struct {
	User user.ID
	// Privileged is set for the agent's own user, and for root.
	Privileged bool
}

// limiter shares the socket out, so that no user can keep the agent from another.
type limiter struct {
	owner        user.ID
	subordinates account.Subordinates

	mu    sync.Mutex
	users map[user.ID]*usage
	conns int
}

// usage counts one user's connections. Their requests take turns.
type usage struct {
	turn           sync.Mutex
	conns, streams int
}

// client is one admitted connection.
type client struct {
	Caller
	limiter   *limiter
	usage     *usage
	streaming bool
	// subordinate is set if the kernel named one of User's subordinate ids, and not User.
	subordinate bool
}

func newLimiter(owner user.ID, subordinates account.Subordinates) *limiter {
	return &limiter{owner: owner, subordinates: subordinates, users: map[user.ID]*usage{}}
}

func (l *limiter) admit(id user.ID) (*client, error) {
	if id == user.Root || id == l.owner {
		return &client{Caller: Caller{User: id, Privileged: true}}, nil
	}
	if l.owner != user.Root {
		return nil, errors.New("this agent is another user's, and answers only them and root")
	}
	// A user with a rootless container could otherwise call as thousands.
	named := id
	id = l.subordinates.Canonical(id)
	l.mu.Lock()
	defer l.mu.Unlock()
	own := l.users[id]
	switch {
	case own != nil && own.conns == maxConnsPerUser:
		return nil, fmt.Errorf("you already have %d connections to the agent, which is the limit", maxConnsPerUser)
	case l.conns == maxConns:
		return nil, fmt.Errorf("the agent has %d connections, which is the limit; try again", maxConns)
	case own == nil:
		own = &usage{}
		l.users[id] = own
	}
	own.conns++
	l.conns++
	return &client{Caller: Caller{User: id}, limiter: l, usage: own, subordinate: id != named}, nil
}

// openStream makes the connection a stream, of which a user gets fewer.
func (c *client) openStream() error {
	if c.Privileged {
		return nil
	}
	c.limiter.mu.Lock()
	defer c.limiter.mu.Unlock()
	if c.usage.streams == maxStreamsPerUser {
		return fmt.Errorf("you already report on %d sessions, which is the limit", maxStreamsPerUser)
	}
	c.usage.streams++
	c.streaming = true
	return nil
}

// throttle runs work once the user's earlier requests are done.
func (c *client) throttle(gap time.Duration, work func()) {
	if !c.Privileged {
		c.usage.turn.Lock()
		defer c.usage.turn.Unlock()
		defer time.Sleep(gap)
	}
	work()
}

func (c *client) release() {
	if c.Privileged {
		return
	}
	l := c.limiter
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conns--
	c.usage.conns--
	if c.streaming {
		c.usage.streams--
	}
	if c.usage.conns == 0 {
		delete(l.users, c.User)
	}
}
