package agent

import (
	"context"
	"errors"
	"strings"
	"syscall"
	"time"

	"sublet/internal/format/report"
	"sublet/internal/host/guest"
	"sublet/internal/host/terminal"
	"sublet/internal/model/health"
)

// overMemoryWait is how long a guest that outgrew its memory stays frozen
// before it is asked whether there is room now.
const overMemoryWait = 5 * time.Minute

// Guest is what borrows the machine: a Command, or a batch system. guest.Guest gives
// the contract of each method of both interfaces.
type Guest interface {
	Run(guest.Memory) error
	Reclaim() error
	Release(context.Context) (freedBytes int64, err error)
	Beat()
	Running() bool
	Owns(pid int) bool
	Command() []string
	Close() error
}

// Command is a guest whose processes are sublet's own to signal and to wait for.
type Command interface {
	Guest
	Stop(syscall.Signal)
	Signal(syscall.Signal) error
	Events() <-chan guest.Event
	GPU() string
	Adopted() bool
}

// guestState is the agent's guest, if it has one, and what has become of it.
type guestState struct {
	// Guest is whichever of command and engine is set, or nil.
	Guest
	command Command
	engine  *engineGuest
	// stopping is set once it was told to end, and ended once it has. gone is
	// closed at the same moment.
	stopping, ended bool
	gone            chan struct{}
	status          int
	gpu             string
	terminal        terminal.Shared
	// memoryPhrase completes "the guest may use". It is empty except for a command.
	memoryPhrase string
	// withinFree is guest.Guest.WithinFree, or nil if the kernel cannot enforce that limit.
	withinFree func(guest.Memory) (guest.Memory, bool)
}

func commandState(command Command) guestState {
	return guestState{Guest: command, command: command, gone: make(chan struct{})}
}

// openGuest starts lending to the engine, or makes or adopts the guest of a command.
// With neither, it only adopts a guest that an earlier agent left.
func (a *agent) openGuest() (err error) {
	if a.Engine != nil {
		return a.openEngine()
	}
	var opened *guest.Guest
	if a.hasCommand() {
		a.Guest.StateDir = a.StateDir
		if opened, err = guest.Open(a.Guest); err != nil {
			return CommandError{err}
		}
	} else if opened, err = guest.Adopt(a.StateDir); errors.Is(err, guest.ErrNone) {
		return nil
	} else if err != nil {
		return err
	}
	a.guest = commandState(opened)
	a.guest.terminal.File = a.Guest.Stdin
	a.GuestMemory, a.guest.memoryPhrase = resolveMemory(a.GuestMemory)
	if guest.KernelLimitsMemory() {
		a.guest.withinFree = opened.WithinFree
	}
	return nil
}

// CommandError is a failure to take on the guest's command, as opposed to one
// of the agent's own.
type CommandError struct{ error }

func (e CommandError) Unwrap() error { return e.error }

func (g *guestState) exists() bool { return g.Guest != nil }

// close lets go of the guest, and forgets it.
func (g *guestState) close() {
	if g.exists() {
		_ = g.Close()
	}
	*g = guestState{}
}

// owns returns a test for the guest's processes that any goroutine may call.
func (g *guestState) owns() func(pid int) bool {
	if !g.exists() {
		return nil
	}
	return g.Owns
}

func (g *guestState) events() <-chan guest.Event {
	if g.command == nil {
		return nil
	}
	return g.command.Events()
}

// releaser returns a function that takes the guest's memory away, or waits for
// a guest that is ending to give it up. Any goroutine may call it.
func (g *guestState) releaser() func(context.Context) error {
	current, gone, ending := g.Guest, g.gone, g.stopping || g.ended
	return func(ctx context.Context) (err error) {
		switch {
		case current == nil:
		case ending:
			select {
			case <-gone:
			case <-ctx.Done():
			}
		default:
			_, err = current.Release(ctx)
		}
		return err
	}
}

// describeGuest says what the owner should know of the guest before it runs.
func (a *agent) describeGuest() {
	command := a.guest.command
	if command == nil {
		return
	}
	if command.Adopted() {
		a.notifyf("Adopted the frozen guest: %s", strings.Join(command.Command(), " "))
		a.noteGPU(command.GPU())
	}
	sentence := a.guest.memorySentence()
	if a.GuestMemory == guest.SpareMemory() && !command.Adopted() {
		sentence += " That is " + report.Bytes(guest.SpareBytes()) + " now."
	}
	// A scripted owner has not chosen the setting that the sentence names.
	if !a.Scripted {
		a.notifyf("%s", sentence)
	}
}

func (a *agent) noteGPU(devices string) {
	a.guest.gpu = devices
	a.warnIf(devices != "" && a.Guest.OnReclaim == guest.Freeze, health.GuestHoldsGPU, devices)
}

func (a *agent) onGuest(event guest.Event) {
	switch event.Kind {
	case guest.Exited:
		a.guestEnded(event)
	case guest.Stalled:
		// The keeper has frozen the guest, and the lease must know that to thaw it.
		a.sensed.staleUntil = a.clocks.Awake + staleSensors
	case guest.OverMemory:
		a.holdOff(event.Detail, overMemoryWait)
	case guest.Lost:
		if !a.guest.stopping {
			a.exiting, a.exitErr = true, errors.New(event.Detail)
		}
	}
}

func (a *agent) guestEnded(event guest.Event) {
	g := &a.guest
	g.ended, g.status = true, event.Status
	close(g.gone)
	a.noteGPU("")
	if event.Detail != "" {
		a.notifyf("The guest has ended: %s.", event.Detail)
	} else if !a.hasCommand() {
		a.notifyf("The adopted guest has ended, with status %d.", event.Status)
	}
	if a.hasCommand() {
		a.exiting = true
	} else if a.state.Settled() {
		g.close()
	}
}
