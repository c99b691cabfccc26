package agent

import (
	"context"
	"errors"
	"strings"
	"syscall"
	"time"

	"sublet/internal/format/report"
	"sublet/internal/host/guest"
	"sublet/internal/host/workingset"
	"sublet/internal/model/health"
)

// overMemoryWait is how long a guest that outgrew its memory stays frozen
// before it is asked whether there is room now.
const overMemoryWait = 5 * time.Minute

// visitor is what borrows the machine: a guest.Guest, which says what each
// method does, or a batch system.
type visitor interface {
	Run(guest.Memory) error
	Reclaim() error
	Release(context.Context) (freedBytes int64, err error)
	Beat()
	Stop(syscall.Signal)
	Signal(syscall.Signal) error
	Events() <-chan guest.Event
	Running() bool
	Owns(pid int) bool
	GPU() string
	Command() []string
	Adopted() bool
	Close() error
}

// tenant is the agent's guest, if it has one, and what has become of it.
type tenant struct {
	guest visitor
	// batch is the guest again, if that is a batch system.
	batch *batch
	// stopping is set once it was told to end, and ended once it has. gone is
	// closed at the same moment.
	stopping, ended bool
	gone            chan struct{}
	status          int
	gpu             string
	terminal        terminal
	// memoryPhrase is resolveMemory's, and empty until the guest is greeted.
	memoryPhrase string
}

func (a *agent) openTenant() (err error) {
	if a.Engine == nil {
		return a.tenant.open(a.StateDir, a.Guest)
	}
	if a.tenant.batch, err = openBatch(a.StateDir, a.Lending, a.hub.link != nil, a.sayEvicted); err == nil {
		a.tenant.guest = a.tenant.batch
	}
	return err
}

// open makes or adopts the guest. With no command, it only adopts.
func (t *tenant) open(stateDir string, spec guest.Spec) (err error) {
	t.gone, t.terminal.file = make(chan struct{}), spec.Stdin
	var opened *guest.Guest
	if spec.StateDir = stateDir; len(spec.Command) > 0 {
		if opened, err = guest.Open(spec); err != nil {
			return CommandError{err}
		}
	} else if opened, err = guest.Adopt(stateDir); errors.Is(err, guest.ErrNone) {
		return nil
	}
	if err == nil {
		t.guest = opened
	}
	return err
}

// CommandError is a failure to take on the guest's command, as opposed to one
// of the agent's own.
type CommandError struct{ error }

func (e CommandError) Unwrap() error { return e.error }

func (t *tenant) close() {
	if t.guest != nil {
		_ = t.guest.Close()
	}
}

// dismiss forgets a guest that has ended.
func (t *tenant) dismiss() {
	t.close()
	*t = tenant{}
}

// owns returns a test for the guest's processes that any goroutine may call.
func (t *tenant) owns() func(pid int) bool {
	if t.guest == nil {
		return nil
	}
	return t.guest.Owns
}

func (t *tenant) events() <-chan guest.Event {
	if t.guest == nil {
		return nil
	}
	return t.guest.Events()
}

func (t *tenant) beat() {
	if t.guest != nil {
		t.guest.Beat()
	}
}

// releaser returns a function that takes the guest's memory away, or waits for
// a guest that is ending to give it up. Any goroutine may call it.
func (t *tenant) releaser() func(context.Context) error {
	visitor, gone, ending := t.guest, t.gone, t.stopping || t.ended
	return func(ctx context.Context) (err error) {
		switch {
		case visitor == nil:
		case ending:
			select {
			case <-gone:
			case <-ctx.Done():
			}
		default:
			_, err = visitor.Release(ctx)
		}
		return err
	}
}

// greetGuest says what the owner should know of the guest before it runs.
func (a *agent) greetGuest() {
	visitor := a.tenant.guest
	if visitor == nil || a.tenant.batch != nil {
		return
	}
	if visitor.Adopted() {
		a.say("Adopted the frozen guest: %s", strings.Join(visitor.Command(), " "))
		a.noteGPU(visitor.GPU())
	}
	a.GuestMemory, a.tenant.memoryPhrase = resolveMemory(a.GuestMemory)
	_, sentence := a.memoryMode()
	if a.GuestMemory == guest.SpareMemory() && !visitor.Adopted() {
		sentence += " That is " + report.Bytes(guest.SpareBytes()) + " now."
	}
	// A scripted owner has not chosen the setting that the sentence names.
	if !a.Rehearsal {
		a.say("%s", sentence)
	}
}

// resolveMemory returns the limit that a setting means for this user here, and
// a phrase that completes "the guest may use".
func resolveMemory(setting guest.Memory) (guest.Memory, string) {
	restorable, _ := workingset.CanRestoreProcesses()
	return setting.Resolve(restorable)
}

// memoryMode returns "all", "spare" or a size, and a sentence that says why.
// Both are empty with no guest, and for a batch system, which sets its own limits.
func (a *agent) memoryMode() (mode, sentence string) {
	if a.tenant.memoryPhrase == "" {
		return "", ""
	}
	return a.GuestMemory.String(), "The guest may use " + a.tenant.memoryPhrase + "."
}

// MemoryCheck says how much memory `sublet run` would give a guest, and why.
func MemoryCheck(setting guest.Memory) health.Check {
	limit, phrase := resolveMemory(setting)
	if limit == guest.SpareMemory() {
		phrase += "; that is " + report.Bytes(guest.SpareBytes()) + " now"
	}
	return health.Found("guest-memory", health.Works, "a guest may use %s", phrase)
}

func (a *agent) noteGPU(devices string) {
	a.tenant.gpu = devices
	if devices != "" && a.Guest.OnReclaim == guest.Freeze {
		a.warn(health.GuestHoldsGPU(devices))
	} else {
		a.withdraw(health.GuestHoldsGPU("").Code)
	}
}

func (a *agent) overMemory(detail string) { a.holdOff(detail, overMemoryWait) }

func (a *agent) onGuest(event guest.Event) {
	switch event.Kind {
	case guest.Exited:
		a.guestEnded(event)
	case guest.Stalled:
		// The keeper has frozen the guest, and the lease must know that to thaw it.
		a.watch.staleUntil = a.watch.clocks.awake + staleSensors
	case guest.OverMemory:
		a.overMemory(event.Detail)
	case guest.Lost:
		if !a.tenant.stopping {
			a.leaving, a.outcome = true, errors.New(event.Detail)
		}
	}
}

func (a *agent) guestEnded(event guest.Event) {
	t := &a.tenant
	t.ended, t.status = true, event.Status
	close(t.gone)
	a.noteGPU("")
	if event.Detail != "" {
		a.say("The guest has ended: %s.", event.Detail)
	} else if len(a.Guest.Command) == 0 {
		a.say("The adopted guest has ended, with status %d.", event.Status)
	}
	if len(a.Guest.Command) > 0 {
		a.leaving = true
	} else if a.state.Settled() {
		t.dismiss()
	}
}
