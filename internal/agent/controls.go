package agent

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"sublet/internal/host/signals"
)

// oneKeypress is the time within which a signal that comes again is the same
// one, passed on by a parent as well as sent by the terminal.
const oneKeypress = 500 * time.Millisecond

// hangUpWait is how soon after SIGTERM a SIGHUP counts as sent with it.
const hangUpWait = 100 * time.Millisecond

// Control is a request from whoever started the agent: an Interrupt, a Forward or a Suspend.
type Control interface{ apply(*agent) }

// Interrupt asks the agent to stop. As the cause of its context's end, it says how. As a
// Control after that, and typed, it kills the guest or cuts the restore short.
type Interrupt struct {
	// Signal is sent to the guest that the agent was started to run.
	Signal syscall.Signal
	// Typed is set if it came from a keyboard.
	Typed bool
}

func (i Interrupt) Error() string { return i.Signal.String() }

// hangsUp reports whether the terminal has closed, which ends a run and not its job.
func (i Interrupt) hangsUp() bool { return i.Signal == syscall.SIGHUP }

// interruptOf takes a context that has ended for any other cause as SIGTERM.
func interruptOf(ctx context.Context) Interrupt {
	if cause, ok := errors.AsType[Interrupt](context.Cause(ctx)); ok {
		return cause
	}
	return Interrupt{Signal: syscall.SIGTERM}
}

func (i Interrupt) apply(a *agent) {
	switch g := &a.guest; {
	case (a.exiting || g.stopping) && (!i.Typed || a.clocks.Awake-a.interruptedAt < oneKeypress):
		// Only a person who insists cuts the grace period or the restore short. A
		// closing terminal and timeout(1) each signal twice.
	case a.exiting:
		a.lease.restoring.stop()
	case !a.hasCommand() || i.hangsUp():
		// The jobs are left frozen, for the next agent.
		a.exiting = true
	default:
		g.queue.Stop(i.Signal)
		if i.Typed && !g.stopping && a.lease.snapshot != nil {
			a.notify(Notice{Text: "Ending the guest. Press Ctrl-C again to kill it at once.", Advice: true})
		}
		g.stopping = true
	}
	if a.guest.queue != nil && !i.Typed {
		a.guest.queue.Leave()
	}
	if a.interruptedAt == 0 {
		a.interruptedAt = a.clocks.Awake
	}
}

// Forward passes a signal on to the command of a run.
type Forward struct{ Signal syscall.Signal }

func (f Forward) apply(a *agent) {
	if a.guest.queue != nil && !a.guest.ended {
		_ = a.guest.queue.Signal(f.Signal)
	}
}

// Suspend freezes the guest, since a stopped agent sees no input, and then calls Stop.
// The loop does nothing until that returns.
type Suspend struct{ Stop func() }

func (s Suspend) apply(a *agent) {
	a.holdOff("sublet was suspended", staleSensors)
	a.updateConditions()
	s.Stop()
}

// WithSignals takes over the process's signals for good. The first that asks it to end
// cancels the context returned. The others come in order, for Options.Controls.
func WithSignals(parent context.Context) (context.Context, <-chan Control) {
	ctx, cancel := context.WithCancelCause(parent)
	controls := make(chan Control)
	go relaySignals(ctx, signals.Catch(), cancel, controls)
	return ctx, controls
}

func relaySignals(ctx context.Context, caught <-chan os.Signal, cancel context.CancelCauseFunc, controls chan<- Control) {
	relay := func(signal os.Signal) {
		number, _ := signal.(syscall.Signal)
		kind := signals.KindOf(signal)
		interrupt := Interrupt{number, kind == signals.Keyboard}
		switch {
		case kind == signals.Suspend:
			controls <- Suspend{signals.StopSelf}
		case kind == signals.Other:
			controls <- Forward{number}
		case ctx.Err() == nil:
			cancel(interrupt)
		default:
			controls <- interrupt
		}
	}
	for signal := range caught {
		inOrder := []os.Signal{signal}
		if signal == syscall.SIGTERM && ctx.Err() == nil {
			inOrder = hangUpFirst(caught)
		}
		for _, next := range inOrder {
			relay(next)
		}
	}
}

// hangUpFirst returns a SIGTERM that has just come, with any signal that comes with it.
// systemd ends a terminal's scope with SIGTERM and then SIGHUP (see SendSIGHUP in
// systemd.kill(5)), and that must count as the terminal's closing.
func hangUpFirst(caught <-chan os.Signal) []os.Signal {
	select {
	case next, open := <-caught:
		if next == syscall.SIGHUP {
			return []os.Signal{next, syscall.SIGTERM}
		} else if open {
			return []os.Signal{syscall.SIGTERM, next}
		}
	case <-time.After(hangUpWait):
	}
	return []os.Signal{syscall.SIGTERM}
}
