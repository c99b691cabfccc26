package guest

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// answerPatience is how long a keeper may take before it counts as lost. A
	// start may have to wait for systemd.
	answerPatience = 3 * systemdPatience
	// reclaimPatience is how long a keeper may take to freeze before the agent
	// joins in.
	reclaimPatience = 100 * time.Millisecond
	// spareEvents is how many Stalled and OverMemory events may wait unread.
	spareEvents = 8
)

// Guest is the agent's hold on a guest. It is safe for concurrent use.
type Guest struct {
	link    *link
	keeper  int
	adopted bool
	terms   terms
	stdio   [3]*os.File

	state   atomic.Pointer[state]
	events  chan Event
	beats   chan struct{}
	answers chan notice
	// unlinked is closed when the link has ended and any rescue is done.
	unlinked chan struct{}
	closed   atomic.Bool

	calling sync.Mutex
	calls   uint64

	// local is the agent's own view of the processes, which outlasts the keeper.
	looking sync.Mutex
	local   freezer
	// stopping is set once Stop has been called with no keeper.
	stopping atomic.Bool
}

func newGuest(l *link, greeting notice) (*Guest, error) {
	tree, err := treeUnder(greeting.Hello.PID)
	if err != nil {
		return nil, err
	}
	g := &Guest{
		link:     l,
		keeper:   greeting.Hello.PID,
		terms:    greeting.Hello.Terms,
		stdio:    [3]*os.File{os.Stdin, os.Stdout, os.Stderr},
		events:   make(chan Event, spareEvents+2),
		beats:    make(chan struct{}, 1),
		answers:  make(chan notice, 1),
		unlinked: make(chan struct{}),
		local:    freezer{tree: tree},
	}
	greeting.Roots = greeting.State.alive()
	g.note(greeting)
	go g.listen()
	go g.sendBeats()
	return g, nil
}

// Adopted reports whether an earlier agent left this guest.
func (g *Guest) Adopted() bool { return g.adopted }

// Command returns the guest's command line.
func (g *Guest) Command() []string { return g.terms.command() }

// Events returns the channel of events, which is never closed.
func (g *Guest) Events() <-chan Event { return g.events }

// Running reports whether the guest has processes that are not frozen. That
// includes those in a grace period.
func (g *Guest) Running() bool { return g.current().running() }

func (g *Guest) current() state { return *g.state.Load() }

// Run starts or thaws the guest. If Terminate's grace period is not over, the
// restart follows it. An unresolved auto means spare. While the guest needs more
// than m allows, it stays frozen and the error is an *OverMemoryError. Once the
// guest has ended, Run does nothing.
func (g *Guest) Run(m Memory) error {
	stdio := g.stdio
	for i, f := range stdio {
		if f != nil {
			continue
		}
		null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
		if err != nil {
			return err
		}
		defer null.Close()
		stdio[i] = null
	}
	return g.call(request{Verb: verbRun, Memory: m.bytes, stdio: stdio[:]})
}

// Reclaim freezes the guest and waits a bounded time for it to stop, or, with
// Terminate, signals it and returns.
func (g *Guest) Reclaim() error { return g.call(request{Verb: verbReclaim}) }

// Beat tells the keeper that the agent is alive. It never blocks.
func (g *Guest) Beat() {
	select {
	case g.beats <- struct{}{}:
	default:
	}
}

// Stop ends the guest for good: it signals every process, thaws them, and kills
// them after the grace period, or at a second call. Exited follows.
func (g *Guest) Stop(sig syscall.Signal) {
	if errors.Is(g.call(request{Verb: verbStop, Signal: sig}), ErrLost) {
		g.stopAlone(sig)
	}
}

// Signal sends sig to the guest's first process. It never thaws: a frozen guest
// handles the signal at its next lease.
func (g *Guest) Signal(sig syscall.Signal) error {
	return g.call(request{Verb: verbSignal, Signal: sig})
}

// Owns reports whether pid is the keeper or a process of the guest.
func (g *Guest) Owns(pid int) bool {
	select {
	case <-g.unlinked:
	default:
		if descends(pid, g.keeper) {
			return true
		}
		// A keeper's children get another parent as it dies, before the link ends.
		if keeper, err := statusOf(g.keeper); err == nil && !keeper.dead() {
			return false
		}
	}
	return slices.Contains(g.pids(), pid)
}

// GPU names the GPU devices that the guest holds open, or is "".
func (g *Guest) GPU() string { return gpusHeld("/proc", g.pids()) }

// Close lets go. An unfinished guest stays frozen for the next agent, and so
// does an exit status that was not taken from Events.
func (g *Guest) Close() error {
	g.looking.Lock()
	taken := g.current().Phase == phaseEnded && len(g.events) == 0
	g.looking.Unlock()
	return g.hangUp(taken)
}

func (g *Guest) hangUp(forget bool) error {
	if g.closed.Load() {
		return nil
	}
	err := g.call(request{Verb: verbClose, Forget: forget})
	g.link.close()
	<-g.unlinked
	g.closed.Store(true)
	g.withLocal(func(f *freezer) { f.tree.Close() })
	if errors.Is(err, ErrLost) {
		return nil
	}
	return err
}

func (g *Guest) call(r request) error {
	g.calling.Lock()
	defer g.calling.Unlock()
	if g.closed.Load() {
		return fmt.Errorf("the guest was let go: %w", os.ErrClosed)
	}
	g.calls++
	r.ID = g.calls
	if r.Verb == verbClose {
		r.ID = lastCall
	}
	if err := g.link.send(r, r.stdio...); errors.Is(err, unix.EBADF) {
		return fmt.Errorf("pass the guest its streams: %w", os.ErrClosed)
	} else if err != nil {
		g.link.close()
	}
	return g.await(r.Verb == verbReclaim)
}

// await waits for the answer to the one call that is in progress.
func (g *Guest) await(reclaiming bool) error {
	late, lost := time.After(reclaimPatience), time.After(answerPatience)
	for {
		select {
		case answer := <-g.answers:
			return answer.err()
		case <-g.unlinked:
			if len(g.answers) == 0 {
				return ErrLost
			}
		case <-late:
			g.helpKeeper(reclaiming)
		case <-lost:
			// The time may have passed while this process was itself stopped.
			if lost = time.After(slowLook); late == nil {
				g.link.close()
			}
			late = nil
		}
	}
}

func (n notice) err() error {
	switch {
	case n.Over != nil:
		return n.Over
	case n.Error != "":
		return errors.New(n.Error)
	}
	return nil
}

// lastCall is the ID of the close request, after whose answer the keeper's
// hanging up is no loss.
const lastCall = 1<<53 - 1

func (g *Guest) listen() {
	defer close(g.unlinked)
	for {
		var n notice
		if err := g.link.decoder.Decode(&n); err != nil {
			g.link.close()
			g.rescue()
			return
		}
		g.note(n)
		if n.Answers != 0 {
			g.answers <- n
		}
		if n.Answers == lastCall {
			return
		}
	}
}

func (g *Guest) note(n notice) {
	if n.Roots {
		g.withLocal(func(f *freezer) { _, _ = f.tree.scan() })
	}
	// Close must never see the end without the event that tells of it.
	if e := n.Event; e != nil && e.Kind == Exited {
		g.looking.Lock()
		defer g.looking.Unlock()
	}
	g.state.Store(&n.State)
	if e := n.Event; e != nil && (e.Kind == Exited || len(g.events) < spareEvents) {
		g.events <- *e
	}
}

func (g *Guest) sendBeats() {
	for {
		select {
		case <-g.beats:
			// A keeper that does not read is found out by the next call.
			_ = g.link.send(request{Verb: verbBeat})
		case <-g.unlinked:
			return
		}
	}
}
