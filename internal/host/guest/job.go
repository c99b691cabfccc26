package guest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"sublet/internal/host/keeper"
	"sublet/internal/host/proc"
)

// Job is the agent's hold on one job and its keeper. It is safe for concurrent use.
type Job struct {
	id       string
	keeper   *keeper.Client
	adopted  bool
	settings settings
	stdio    atomic.Pointer[[3]*os.File]
	state    atomic.Pointer[state]
	ran      atomic.Pointer[stopwatch]
	events   *eventQueue

	// mu guards group, and makes one step of the job's end and the event that tells of it.
	mu    sync.Mutex
	group watchedGroup
	// stopping is set once Stop has been called with no keeper.
	stopping atomic.Bool
}

// newJob drops the client if it fails.
func newJob(id string, c *keeper.Client, events *eventQueue) (*Job, error) {
	j := &Job{id: id, keeper: c, events: events}
	greeting, err := readGreeting(c, &j.settings)
	if err == nil {
		j.group, err = watchGroup(j.keeperPID())
	}
	if err != nil {
		c.Drop()
		return nil, err
	}
	j.Redirect(nil, nil, nil)
	greeting.Roots = greeting.State.alive()
	j.note(greeting)
	c.Watch(keeper.Hooks{Notice: j.receive, Slow: j.helpKeeper, Lost: j.freezeOrphans})
	return j, nil
}

// ID returns the id that the job's Spec gave.
func (j *Job) ID() string { return j.id }

// Adopted reports whether an earlier agent left this job.
func (j *Job) Adopted() bool { return j.adopted }

// Command returns the job's command line.
func (j *Job) Command() []string { return convert[string](j.settings.Command) }

// Running reports whether the job has processes that are not frozen. That
// includes those in a grace period.
func (j *Job) Running() bool { return j.current().running() }

// Alive reports whether the job has processes, frozen or not.
func (j *Job) Alive() bool { return j.current().alive() }

// Ended reports whether the job has ended for good.
func (j *Job) Ended() bool { return j.current().Phase == phaseEnded }

// Ran returns the job's running time under all agents, without the time that it was frozen.
func (j *Job) Ran() time.Duration { return j.ran.Load().read() }

func (j *Job) current() state { return *j.state.Load() }

func (j *Job) keeperPID() int { return j.keeper.Greeting.Hello.PID }

// Redirect sets the streams for the job's next start, as those of a Spec do.
func (j *Job) Redirect(stdin, stdout, stderr *os.File) {
	j.stdio.Store(&[3]*os.File{stdin, stdout, stderr})
}

// Run starts or thaws the job. If Terminate's grace period is not over, the
// restart follows it. An unresolved auto means spare. While the job needs more
// than m allows, it stays frozen and the error is an *OverMemoryError. Once the
// job has ended, Run does nothing.
// For a running job it only sets the limit.
func (j *Job) Run(m Memory) error { return j.RunAmong(m, 1) }

// RunAmong is Run for one of so many jobs that share m equally.
func (j *Job) RunAmong(m Memory, sharers int) error {
	stdio := *j.stdio.Load()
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
	return j.call(verbRun, request{share: m.among(sharers)}, stdio[:]...)
}

// Reclaim freezes the job and waits a bounded time for it to stop, or, with
// Terminate, signals it and returns.
func (j *Job) Reclaim() error { return j.call(verbReclaim, request{}) }

// Terminate ends the job's processes, also frozen ones, as a reclaim does under
// Terminate. The next Run starts the command again.
func (j *Job) Terminate() error { return j.call(verbTerminate, request{}) }

// Stop ends the job for good: it signals every process, thaws them, and kills
// them after the grace period, or at a second call. Exited follows.
func (j *Job) Stop(sig syscall.Signal) {
	if errors.Is(j.call(verbStop, request{Signal: sig}), keeper.ErrLost) {
		j.stopOrphans(sig)
	}
}

// Signal sends sig to the job's first process. It never thaws: a frozen job
// handles the signal at its next lease.
func (j *Job) Signal(sig syscall.Signal) error { return j.call(verbSignal, request{Signal: sig}) }

// Owns reports whether pid is the keeper or a process of the job.
func (j *Job) Owns(pid int) bool {
	if j.keeper.Linked() {
		if proc.Under(pid, j.keeperPID()) {
			return true
		}
		// A keeper's children get another parent as it dies, before the link ends.
		if s, err := proc.Of(j.keeperPID()).Status(); err == nil && !s.Dead() {
			return false
		}
	}
	return slices.Contains(j.PIDs(), pid)
}

// withGroup gives do the agent's own view of the job's processes.
func (j *Job) withGroup(do func(watchedGroup)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if s := j.state.Load(); s != nil {
		j.group.follow(s.Group)
	}
	do(j.group)
}

// PIDs returns the job's living processes, parents first.
func (j *Job) PIDs() (pids []int) {
	if j.current().alive() {
		j.withGroup(func(g watchedGroup) { pids = g.list() })
	}
	return pids
}

func (j *Job) close() error {
	j.mu.Lock()
	taken := j.id == "" && j.Ended() && j.events.empty()
	j.mu.Unlock()
	return j.hangUp(request{Forget: taken})
}

func (j *Job) hangUp(r request) error {
	defer j.withGroup(watchedGroup.close)
	return j.keeper.Close(r)
}

func (j *Job) call(verb keeper.Verb, r request, files ...*os.File) error {
	answer, err := j.keeper.Call(verb, r, files...)
	var n notice
	if answer.Body(&n) == nil && n.Over != nil {
		return n.Over
	}
	return err
}

func (j *Job) receive(m keeper.Message) error {
	var n notice
	err := m.Body(&n)
	if err == nil {
		j.note(n)
	}
	return err
}

func (j *Job) note(n notice) {
	if n.Roots {
		j.withGroup(func(g watchedGroup) { g.list() })
	}
	if n.Event != nil && n.Event.Kind == Exited {
		j.mu.Lock()
		defer j.mu.Unlock()
	}
	ran := stopwatch{total: n.Ran}
	ran.set(n.State.running())
	j.ran.Store(&ran)
	j.state.Store(&n.State)
	if n.Event != nil {
		n.Event.Job = j.id
		j.events.push(*n.Event)
	}
}

var errThawed = errors.New("the guest is running, so its memory was not released")

// Release gives the job's memory back: it pages out a frozen job, and waits
// for a terminating one to be gone. It gives up when ctx ends or the job is
// thawed. The count holds with any error; a *KeptError says what had to stay.
func (j *Job) Release(ctx context.Context) (freedBytes int64, err error) {
	s := j.current()
	switch {
	case !s.alive():
		return 0, nil
	case s.Frozen:
		return s.Group.trim(j.PIDs, j.Owns, func() error {
			if j.Running() {
				return errThawed
			}
			return ctx.Err()
		})
	case s.Phase == phaseStarted:
		return 0, errThawed
	}
	before := s.Group.footprint(j.PIDs).resident
	for ; j.current() == s; time.Sleep(5 * time.Millisecond) {
		if err := ctx.Err(); err != nil {
			return 0, fmt.Errorf("wait for the guest to end: %w", err)
		}
	}
	if now := j.current(); now.alive() && now.Phase != phaseStarted {
		return j.Release(ctx)
	}
	return before, nil
}

// PageOut is Release for frozen processes that have no keeper. Each must still
// be owned when its turn comes, since its id may have been reused.
func PageOut(ctx context.Context, pids []int, owned func(pid int) bool) (freedBytes int64, err error) {
	return groupID("").trim(func() []int { return pids }, owned, ctx.Err)
}
