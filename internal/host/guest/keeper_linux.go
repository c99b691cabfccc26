package guest

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"sublet/internal/host/guest/oomd"
)

// errUnsupported is nil on a system that can run a guest.
var errUnsupported error

// descendants is the ownGroup of a keeper that is a subreaper; see prctl(2).
type descendants struct {
	freezer
	// first is the process that runs the command.
	first    int
	children chan os.Signal
	// limitBytes is the job's limit, and budget the part that the kernel lets it have now.
	limitBytes int64
	budget     budget
	pressure   oomd.Watch
}

// becomeKeeper prepares this process to be the parent of a job.
func becomeKeeper() (ownGroup, error) {
	// With this name, a signal to everything called sublet spares the keeper.
	_ = writeControl("/proc/self/comm", "guest-keeper")
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("become a subreaper: %w", err)
	}
	tree, err := treeUnder(os.Getpid())
	if err != nil {
		return nil, err
	}
	d := &descendants{freezer: freezer{tree: tree}, children: make(chan os.Signal, 1)}
	signal.Notify(d.children, unix.SIGCHLD)
	leaveUnit()
	return d, nil
}

func (d *descendants) id() groupID { return groupID(d.cgroup) }

func (d *descendants) exits() <-chan os.Signal { return d.children }

func (d *descendants) start(s settings, stdio []*os.File, memory share) (started bool, err error) {
	d.limitBytes = memory.limit(0, readMemory())
	if d.limitBytes == 0 || nearSwapLimit() {
		return false, &OverMemoryError{}
	}
	pid, gate, err := launch(s, stdio)
	if err != nil {
		return false, err
	}
	defer gate.Close()
	d.first, d.cgroup = pid, moveToCgroup(pid)
	err = d.applyLimit(memory)
	awaitIdleAutogroup(pid)
	_, _ = d.tree.scan()
	if err == nil {
		_, err = gate.Write([]byte{1})
	}
	return true, err
}

// reap relies on a subreaper with no child having no descendant.
func (d *descendants) reap() (r reaped) {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG|unix.WALL, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case pid <= 0:
			r.all = errors.Is(err, unix.ECHILD)
			return r
		case pid == d.first:
			d.first, r.first, r.status = 0, true, exitStatus(status)
		}
	}
}

func (d *descendants) roots() []int {
	var pids []int
	for _, p := range d.tree.members {
		if p.Parent == os.Getpid() && !p.Ended() {
			pids = append(pids, p.PID)
		}
	}
	return pids
}

func (d *descendants) signalFirst(sig syscall.Signal, frozen bool) error {
	if sig == unix.SIGCONT && frozen {
		return nil
	}
	// The id cannot have been reused, because it has not been reaped.
	return unix.Kill(d.first, sig)
}

func (d *descendants) terminateIgnoring(sig syscall.Signal) {
	_, _ = d.tree.scan()
	for _, p := range d.tree.members {
		if p.Ignored.Has(sig) {
			_ = p.Signal(unix.SIGTERM)
		}
	}
}

func (d *descendants) maintain(s state) {
	switch {
	case s.Frozen:
		if d.woken() {
			_ = d.freeze()
		}
		d.idleSessions()
	case s.Phase == phaseStarted:
		d.growBudget()
		_, _ = d.tree.scan()
		d.idleSessions()
		d.continueSelfStopped()
	default:
		_, _ = d.tree.scan()
		d.continueSelfStopped()
	}
}
