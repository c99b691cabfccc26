package guest

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"sublet/internal/host/guest/oomd"
)

// job is the life of a guest, as its keeper sees it. The keeper's loop alone
// calls its methods.
type job struct {
	freezer
	terms  terms
	phase  phase
	frozen bool
	// paused is set while the guest is frozen for memory pressure alone. To the
	// agent it is running.
	paused bool
	// first is the process that runs the command, or 0 once it has been reaped.
	first  int
	status int
	// stopped says that the end was asked for, so nobody will come for the status.
	stopped bool
	// sent is the signal that began the grace period.
	sent  syscall.Signal
	limit int64
	// ration is the part of the limit that the kernel lets the guest have now.
	ration ration
	// killAt ends a grace period. It is zero outside one, and while frozen.
	killAt time.Time
	// next is a run request that waits for the previous processes to be gone.
	next *request
	// failure is why that request could not be carried out.
	failure error
}

func (j *job) state() state { return state{j.phase, j.frozen, j.cgroup} }

// run takes over the request's descriptors.
func (j *job) run(r request) error {
	j.reap()
	if j.phase == phaseTerminating {
		j.cancelNext()
		j.next = &r
		return j.resume()
	}
	defer closeAll(r.stdio)
	switch j.phase {
	case phaseIdle:
		return j.start(r)
	case phaseStarted:
		if err := j.setLimit(Memory{r.Memory}); err != nil {
			return errors.Join(err, j.hold())
		}
		return j.resume()
	}
	return nil
}

func (j *job) start(r request) error {
	if len(r.stdio) != 3 || len(j.terms.Command) == 0 {
		return errors.New("the keeper was not given a command and its three streams")
	}
	if j.limit = (Memory{r.Memory}).limit(0, meminfo()); j.limit == 0 || oomd.NearSwapLimit(meminfo()) {
		return &OverMemoryError{}
	}
	pid, gate, err := launch(j.terms, r.stdio)
	if err != nil {
		return err
	}
	defer gate.Close()
	j.first, j.phase, j.cgroup = pid, phaseStarted, enclose(pid)
	err = j.applyLimit(Memory{r.Memory})
	insistOnIdleAutogroup(pid)
	_, _ = j.tree.scan()
	if err == nil {
		_, err = gate.Write([]byte{1})
	}
	return err
}

// setLimit fails if the guest is over the new limit already.
func (j *job) setLimit(m Memory) error {
	if oomd.NearSwapLimit(meminfo()) {
		return &OverMemoryError{}
	}
	pids, _ := j.tree.PIDs()
	var size footprint
	if j.cgroup.hasMemory() {
		size = j.cgroup.footprint()
	} else if m.bytes != allMemory {
		size = exactFootprint(pids)
	}
	j.limit = m.limit(size.held(j.cgroup.swap()), meminfo())
	if j.mayBeOver() {
		if used := needed(j.cgroup, pids); used > j.limit {
			return &OverMemoryError{used, j.limit}
		}
	}
	return j.applyLimit(m)
}

// mayBeOver is the cheap test that comes before needed.
func (j *job) mayBeOver() bool {
	if j.limit == noLimit {
		return false
	}
	if j.cgroup.hasMemory() {
		return j.cgroup.charged()+j.cgroup.swapped() > j.limit
	}
	return roughFootprint(j.tree.members).needed() > j.limit
}

func (j *job) reclaim() error {
	j.cancelNext()
	if !j.terms.Terminate {
		return j.hold()
	}
	// An end that came before the signal is a real one.
	j.reap()
	switch j.phase {
	case phaseStarted:
		return j.dismiss(phaseTerminating, j.terms.Signal)
	case phaseTerminating:
		return j.resume()
	}
	return j.hold()
}

// hold freezes whatever is running, unless it has been told to end for good.
func (j *job) hold() error {
	j.cancelNext()
	switch j.phase {
	case phaseStarted, phaseTerminating:
		j.frozen, j.paused, j.killAt = true, false, time.Time{}
		return j.freeze()
	case phaseDraining:
		j.killNow()
	}
	return nil
}

// setPaused freezes or thaws a running guest within its lease.
func (j *job) setPaused(paused bool) {
	if paused && !j.paused {
		j.paused = true
		_ = j.freeze()
	} else if !paused {
		_ = j.resume()
	}
}

// resume thaws. A grace period that was interrupted begins again.
func (j *job) resume() error {
	if !j.frozen && !j.paused {
		return nil
	}
	j.frozen, j.paused = false, false
	if j.phase != phaseStarted {
		j.killAt = time.Now().Add(j.terms.Grace)
	}
	return j.thaw()
}

// dismiss signals every process and begins a grace period.
func (j *job) dismiss(next phase, sig syscall.Signal) error {
	j.phase, j.sent, j.killAt = next, sig, time.Now().Add(j.terms.Grace)
	err := errors.Join(j.tree.signal(sig), j.resume())
	if sig == unix.SIGKILL {
		j.killNow()
	}
	return err
}

func (j *job) stop(sig syscall.Signal) error {
	j.cancelNext()
	j.reap()
	j.stopped = true
	switch j.phase {
	case phaseIdle:
		j.phase, j.status = phaseEnded, signalStatus(sig)
	case phaseStarted:
		return j.dismiss(phaseStopping, sig)
	case phaseTerminating:
		// The first process may be gone already, with a status that was not its own.
		j.status = signalStatus(sig)
		return j.dismiss(phaseStopping, sig)
	case phaseStopping, phaseDraining:
		j.killNow()
	}
	return nil
}

func (j *job) killNow() {
	j.killAt = time.Now()
	j.kill()
}

func (j *job) signalFirst(sig syscall.Signal) error {
	if j.first == 0 || sig == unix.SIGCONT && j.frozen {
		return nil
	}
	// The id cannot have been reused, because only this loop reaps it.
	if err := unix.Kill(j.first, sig); err != nil {
		return fmt.Errorf("signal the guest: %w", err)
	}
	return nil
}

// reap collects the children that have ended. A subreaper with no child has no
// descendant, so that is how the end of the whole guest is known.
func (j *job) reap() {
	for j.state().alive() {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG|unix.WALL, nil)
		switch {
		case errors.Is(err, unix.ECHILD):
			j.finish()
			return
		case errors.Is(err, unix.EINTR):
		case pid <= 0:
			j.drain()
			return
		case pid == j.first:
			j.first, j.status = 0, exitStatus(status)
		}
	}
}

// drain ends what the first process left behind. What is frozen is killed
// without being thawed, since the owner may be at the machine.
func (j *job) drain() {
	switch {
	case j.first != 0:
	case j.phase != phaseStarted:
		j.dismissDeaf()
	case j.frozen:
		j.phase = phaseDraining
		j.killNow()
	default:
		_ = j.dismiss(phaseDraining, unix.SIGTERM)
	}
}

// dismissDeaf sends SIGTERM, once, to those that ignore the signal which was
// sent. A shell starts its background commands with SIGINT ignored, and they
// would otherwise make every Ctrl-C last the whole grace period.
func (j *job) dismissDeaf() {
	if j.sent == unix.SIGTERM || j.frozen {
		return
	}
	_, _ = j.tree.scan()
	for _, p := range j.tree.members {
		if p.ignored.has(j.sent) {
			_ = p.signal(unix.SIGTERM)
		}
	}
	j.sent = unix.SIGTERM
}

func (j *job) finish() {
	j.cgroup.remove()
	j.tree.refresh()
	j.cgroup, j.frozen, j.paused, j.killAt = "", false, false, time.Time{}
	if j.phase != phaseTerminating {
		j.phase = phaseEnded
		return
	}
	j.phase = phaseIdle
	if j.next != nil {
		j.failure = j.start(*j.next)
		j.cancelNext()
	}
}

func (j *job) cancelNext() {
	if j.next != nil {
		closeAll(j.next.stdio)
		j.next = nil
	}
}

// children returns the processes whose parent is the keeper.
func (j *job) children() []int {
	var pids []int
	for _, p := range j.tree.members {
		if p.parent == os.Getpid() && !p.ended() {
			pids = append(pids, p.pid)
		}
	}
	return pids
}
