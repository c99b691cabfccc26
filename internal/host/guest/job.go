package guest

import (
	"errors"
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
	id  string
	dir string
	// client is replaced when a new keeper takes over.
	client atomic.Pointer[keeper.Client]
	// inContainer is the group's, and does not wait for mu.
	inContainer func(pid int) bool
	adopted     bool
	settings    settings
	stdio       atomic.Pointer[[3]*os.File]
	state       atomic.Pointer[state]
	ran         atomic.Pointer[stopwatch]
	events      *eventQueue

	// mu guards group, and makes one step of the job's end and the event that tells of it.
	mu    sync.Mutex
	group watchedGroup
	// stopping is set once Stop has been called with no keeper.
	stopping atomic.Bool
	// closing is set once the agent has begun to let go.
	closing atomic.Bool

	// calling makes one step of a request and its repetition to a new keeper. It guards
	// wanted, which is the last request to run unless another has undone that.
	calling sync.Mutex
	wanted  *share
	// losses are the times at which keepers were lost. Only the link's hooks use it.
	losses []time.Time
}

// newJob drops the client if it fails.
func newJob(id, dir string, c *keeper.Client, events *eventQueue) (*Job, error) {
	j := &Job{id: id, dir: dir, events: events}
	j.Redirect(nil, nil, nil)
	if err := j.link(c, &j.settings); err != nil {
		return nil, err
	}
	return j, nil
}

// link makes c the job's keeper, or drops it.
func (j *Job) link(c *keeper.Client, into *settings) error {
	greeting, err := readGreeting(c, into)
	var group watchedGroup
	if err == nil {
		group, err = watchGroup(c.Greeting.Hello.PID, j.dir)
	}
	if err != nil {
		c.Drop()
		return err
	}
	if left, err := readRecord(j.dir); err == nil && greeting.State.Mark != 0 {
		group.seek(left.Origin)
	}
	j.mu.Lock()
	if j.group != nil {
		j.group.close()
	} else {
		j.inContainer = group.inContainer
	}
	j.group = group
	j.mu.Unlock()
	greeting.Roots = greeting.State.alive()
	j.note(greeting)
	linked := make(chan struct{})
	defer close(linked)
	c.Watch(keeper.Hooks{Notice: j.receive, Slow: j.helpKeeper, Lost: func() {
		<-linked
		j.replaceKeeper()
	}})
	j.client.Store(c)
	return nil
}

func (j *Job) keeper() *keeper.Client { return j.client.Load() }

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

// Paused reports whether a job that counts as running is frozen for want of memory or disk.
func (j *Job) Paused() bool { return j.current().Paused }

// Held returns the Detail of the last Held event for as long as that is true, and then "".
func (j *Job) Held() string { return j.current().Held }

// Ended reports whether the job has ended for good.
func (j *Job) Ended() bool { return j.current().Phase == phaseEnded }

// Ran returns the job's running time under all agents, without the time that it was frozen.
func (j *Job) Ran() time.Duration { return j.ran.Load().read() }

func (j *Job) current() state { return *j.state.Load() }

func (j *Job) keeperPID() int { return j.keeper().Greeting.Hello.PID }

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
	j.calling.Lock()
	defer j.calling.Unlock()
	j.wanted = new(m.among(sharers))
	return j.runAsWanted()
}

func (j *Job) runAsWanted() error {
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
	return j.ask(verbRun, request{share: *j.wanted}, stdio[:]...)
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
	if j.Alive() && j.inContainer(pid) {
		return true
	}
	if mark := j.current().Mark; mark != 0 {
		return proc.Descends(pid, func(pid int) bool { return pid == j.keeperPID() || hasMark(pid, mark) })
	}
	if j.keeper().Linked() {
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
	j.closing.Store(true)
	j.calling.Lock()
	defer j.calling.Unlock()
	defer j.withGroup(watchedGroup.close)
	j.wanted = nil
	var err error
	for closed := (*keeper.Client)(nil); closed != j.keeper(); {
		closed = j.keeper()
		err = closed.Close(r)
	}
	if r.Forget {
		// The keeper may have been killed since the job ended.
		removeRecord(j.dir)
	}
	return err
}

// call makes any request but that to run.
func (j *Job) call(verb keeper.Verb, r request) error {
	j.calling.Lock()
	defer j.calling.Unlock()
	if verb != verbSignal {
		j.wanted = nil
	}
	return j.ask(verb, r)
}

// ask repeats a request if a new keeper has taken over meanwhile.
func (j *Job) ask(verb keeper.Verb, r request, files ...*os.File) error {
	c := j.keeper()
	answer, err := c.Call(verb, r, files...)
	if errors.Is(err, keeper.ErrLost) && c != j.keeper() {
		return j.ask(verb, r, files...)
	}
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
	ran.set(n.State.progressing())
	j.ran.Store(&ran)
	j.state.Store(&n.State)
	if n.Event != nil {
		n.Event.Job = j.id
		j.events.push(*n.Event)
	}
}
