package control

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The limits on callers other than the agent's own user and root.
const (
	maxVisitsEach  = 32
	maxStreamsEach = 8
	maxVisits      = 512
	// A user's requests are taken one at a time, with a gap after each. A wish
	// gets the longer one, because it is written to the disk.
	lookGap = 5 * time.Millisecond
	wishGap = 50 * time.Millisecond
)

// Caller is who is at the other end of a connection, according to the kernel.
type Caller struct {
	User int
	// InCharge is set for the agent's own user, and for root.
	InCharge bool
}

// gate shares the socket out, so that no user can keep the agent from another.
type gate struct {
	owner        int
	subordinates []idRange

	mu     sync.Mutex
	users  map[int]*share
	visits int
}

// share is what one user has of the socket.
type share struct {
	turn            sync.Mutex
	visits, streams int
}

// visit is one admitted connection.
type visit struct {
	Caller
	gate    *gate
	share   *share
	staying bool
}

func newGate(owner int, subordinates []idRange) *gate {
	return &gate{owner: owner, subordinates: subordinates, users: map[int]*share{}}
}

func (g *gate) admit(user int) (*visit, error) {
	if user == 0 || user == g.owner {
		return &visit{Caller: Caller{User: user, InCharge: true}}, nil
	}
	if g.owner != 0 {
		return nil, errors.New("this agent is another user's, and answers only them and root")
	}
	for _, r := range g.subordinates {
		// A user with a rootless container could otherwise call as thousands.
		if user >= r.first && user-r.first < r.count {
			user = r.first
			break
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	own := g.users[user]
	switch {
	case own != nil && own.visits == maxVisitsEach:
		return nil, fmt.Errorf("you already have %d connections to the agent, which is the limit", maxVisitsEach)
	case g.visits == maxVisits:
		return nil, fmt.Errorf("the agent has %d connections, which is the limit; try again", maxVisits)
	case own == nil:
		own = &share{}
		g.users[user] = own
	}
	own.visits++
	g.visits++
	return &visit{Caller: Caller{User: user}, gate: g, share: own}, nil
}

// stay makes the visit a stream, of which a user gets fewer.
func (v *visit) stay() error {
	if v.InCharge {
		return nil
	}
	v.gate.mu.Lock()
	defer v.gate.mu.Unlock()
	if v.share.streams == maxStreamsEach {
		return fmt.Errorf("you already report on %d sessions, which is the limit", maxStreamsEach)
	}
	v.share.streams++
	v.staying = true
	return nil
}

// inTurn runs work once the user's earlier requests are done.
func (v *visit) inTurn(gap time.Duration, work func()) {
	if !v.InCharge {
		v.share.turn.Lock()
		defer v.share.turn.Unlock()
		defer time.Sleep(gap)
	}
	work()
}

func (v *visit) leave() {
	if v.InCharge {
		return
	}
	g := v.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.visits--; v.staying {
		v.share.streams--
	}
	if v.share.visits--; v.share.visits == 0 {
		delete(g.users, v.User)
	}
}

// idRange is the user ids that one line of subuid(5) lends to a user.
type idRange struct{ first, count int }

func readSubordinates(path string) []idRange {
	text, _ := os.ReadFile(path)
	return parseSubordinates(string(text))
}

func parseSubordinates(text string) (ranges []idRange) {
	for line := range strings.Lines(text) {
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) == 3 {
			first, firstErr := strconv.Atoi(fields[1])
			count, countErr := strconv.Atoi(fields[2])
			// A line of one id maps a real account into a container.
			if firstErr == nil && countErr == nil && first > 0 && count > 1 {
				ranges = append(ranges, idRange{first, count})
			}
		}
	}
	return ranges
}
