package guest

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

func (k *keeper) accept() {
	for {
		conn, err := k.listener.AcceptUnix()
		if err != nil {
			time.Sleep(slowLook)
			continue
		}
		if l := newLink(conn); l.sameUser() {
			k.arrivals <- l
		} else {
			l.close()
		}
	}
}

// listen passes on an agent's requests until it hangs up or talks nonsense.
func (k *keeper) listen(l *link) {
	for {
		d := delivery{from: l}
		if err := l.decoder.Decode(&d.request); err != nil {
			closeAll(l.files)
			k.requests <- delivery{from: l, hungUp: true}
			return
		}
		if d.Verb == verbRun {
			d.stdio, l.files = l.files, nil
		}
		k.requests <- d
	}
}

func (k *keeper) greet(l *link) {
	// The end of a killed agent's link may not have been delivered yet.
	if k.agent != nil && k.agent.ready(unix.POLLRDHUP|unix.POLLHUP) {
		k.abandoned()
	}
	if k.done() {
		l.close()
		return
	}
	k.job.reap()
	greeting := notice{Hello: &hello{protocolVersion, os.Getpid(), k.agent != nil, k.job.terms}}
	if k.agent != nil {
		_ = l.send(greeting)
		l.close()
		return
	}
	k.agent, k.met, k.told = l, true, state{}
	go k.listen(l)
	k.tell(greeting)
}

func (k *keeper) receive(d delivery) {
	switch {
	case d.from != k.agent:
		closeAll(d.stdio)
		return
	case d.hungUp:
		k.abandoned()
		return
	}
	err := k.obey(d.request)
	k.watch.heard = time.Now()
	if d.ID == 0 {
		return
	}
	answer := notice{Answers: d.ID}
	if err != nil && !errors.As(err, &answer.Over) {
		answer.Error = err.Error()
	}
	k.tell(answer)
	if d.Verb == verbClose {
		k.detach()
	}
}

func (k *keeper) obey(r request) error {
	switch r.Verb {
	case verbBeat:
		return nil
	case verbSetUp:
		if r.Terms == nil {
			return errors.New("the keeper was set up without terms")
		}
		k.job.terms = *r.Terms
		return nil
	case verbRun:
		k.watch.due = time.Now().Add(firstLook)
		return k.job.run(r)
	case verbReclaim:
		return k.job.reclaim()
	case verbStop:
		// At shutdown both keeper and agent get SIGTERM, which is one stop.
		if k.ending {
			k.ending = false
			return nil
		}
		return k.job.stop(r.Signal)
	case verbSignal:
		return k.job.signalFirst(r.Signal)
	case verbClose:
		return k.letGo(r.Forget)
	}
	return fmt.Errorf("the keeper is from an older sublet, and does not know %q", r.Verb)
}

// letGo prepares for an agent's orderly leaving. A guest that the agent has
// told to terminate is left to finish.
func (k *keeper) letGo(forget bool) error {
	k.forgotten = forget && k.job.phase == phaseEnded
	k.job.cancelNext()
	if k.nothingToKeep() {
		k.withdraw()
	}
	if k.job.phase == phaseTerminating {
		return nil
	}
	return k.job.hold()
}

// abandoned is the keeper's reason to exist: with no agent, nothing runs.
func (k *keeper) abandoned() {
	k.detach()
	_ = k.job.hold()
}

func (k *keeper) detach() {
	if k.agent != nil {
		k.agent.close()
		k.agent = nil
	}
}

// tell sends a notice with the state, and with Exited if the end is news.
func (k *keeper) tell(n notice) {
	if k.agent == nil {
		return
	}
	n.State = k.job.state()
	if n.State.Phase == phaseEnded && k.told.Phase != phaseEnded {
		n.Event = &Event{Kind: Exited, Status: k.job.status}
	}
	n.Roots = k.watch.newRoots(k.job.children())
	k.told = n.State
	if k.agent.send(n) != nil {
		k.abandoned()
	}
}

func (k *keeper) tellChanges() {
	if err := k.job.failure; err != nil {
		k.job.failure = nil
		k.restartFailed(err)
	}
	if k.job.state() != k.told {
		k.tell(notice{})
	}
}

// restartFailed reports a start that came too late for Run to return its error.
func (k *keeper) restartFailed(err error) {
	if errors.As(err, new(*OverMemoryError)) {
		k.tell(notice{Event: &Event{Kind: OverMemory, Detail: err.Error()}})
	} else if k.job.phase == phaseIdle {
		k.job.phase, k.job.status = phaseEnded, statusCannotRun
		k.told = k.job.state()
		k.tell(notice{Event: &Event{Kind: Exited, Status: statusCannotRun, Detail: err.Error()}})
	}
}
