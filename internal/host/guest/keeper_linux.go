package guest

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// errUnsupported is nil on a system that can run a guest.
var errUnsupported error

// descendants is the ownGroup of a keeper that is a subreaper; see prctl(2).
type descendants struct {
	freezer
	// first is the process that runs the command.
	first int
	// sent is the signal that began the grace period.
	sent syscall.Signal
	// limitBytes is the job's limit, and budget the part that the kernel lets it have now.
	limitBytes int64
	budget     budget
}

// becomeKeeper prepares this process to be the parent of a job. It puts a value in
// exits when there may be something to reap.
func becomeKeeper(exits chan<- os.Signal) (ownGroup, error) {
	// With this name, a signal to everything called sublet spares the keeper.
	_ = writeControl("/proc/self/comm", "guest-keeper")
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("become a subreaper: %w", err)
	}
	tree, err := treeUnder(os.Getpid())
	if err != nil {
		return nil, err
	}
	signal.Notify(exits, unix.SIGCHLD)
	leaveUnit()
	return &descendants{freezer: freezer{tree: tree}}, nil
}

func (d *descendants) start(s settings, stdio []*os.File, memory share) (int, groupID, error) {
	d.limitBytes = memory.limit(0, readMemory())
	if d.limitBytes == 0 || nearSwapLimit() {
		return 0, "", &OverMemoryError{}
	}
	if len(s.Log) > 0 {
		log, err := os.OpenFile(string(s.Log), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return 0, "", err
		}
		defer log.Close()
		stdio = []*os.File{stdio[0], log, log}
	}
	pid, gate, err := launch(s, stdio)
	if err != nil {
		return 0, "", err
	}
	defer gate.Close()
	d.first, d.cgroup = pid, moveToCgroup(pid)
	err = d.applyLimit(memory)
	// The kernel lets users change only ten autogroups a second. A short job must not
	// wait for that, and a long one is lowered at a poll.
	setAutogroup(pid, lowestNice)
	_, _ = d.tree.scan()
	order := launchOrder{Limits: s.Limits}
	if s.Chdir {
		order.Dir = s.Dir
	}
	if err == nil {
		err = json.NewEncoder(gate).Encode(order)
	}
	return pid, d.cgroup, err
}

func (d *descendants) signal(sig syscall.Signal) error {
	d.sent = sig
	return d.freezer.signal(sig)
}

// reap relies on a subreaper with no child having no descendant.
func (d *descendants) reap(s state) (r reaped) {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG|unix.WALL, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, unix.ECHILD):
			d.remove()
			r.all = true
			return r
		case pid <= 0:
			if d.first == 0 && s.Phase != phaseStarted && !s.Frozen {
				d.terminateIgnoring()
			}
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

// terminateIgnoring sends SIGTERM, once, to those that ignore the signal which was
// sent. A shell starts its background commands with SIGINT ignored, and they
// would otherwise make every Ctrl-C last the whole grace period.
func (d *descendants) terminateIgnoring() {
	if d.sent == unix.SIGTERM {
		return
	}
	_, _ = d.tree.scan()
	for _, p := range d.tree.members {
		if p.Ignored.Has(d.sent) {
			_ = p.Signal(unix.SIGTERM)
		}
	}
	d.sent = unix.SIGTERM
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
