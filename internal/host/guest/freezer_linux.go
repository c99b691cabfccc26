package guest

import (
	"errors"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"sublet/internal/host/guest/container"
	"sublet/internal/host/proc"
)

// freezer is the group of a keeper's descendants. It stops and continues them through
// their cgroup if they have one, and with a tracer or signals for whatever is outside that.
type freezer struct {
	tree       *Tree
	cgroup     cgroup
	containers *container.Set
	// tracer is nil in the agent, whose freeze another process has to undo.
	tracer *tracer
	// boosted holds the threads that boost took out of idle priority.
	boosted map[int]bool
	thawed  time.Time
}

// selfStopWindow is how long after a thaw a stop is put down to the freeze.
const selfStopWindow = 3 * time.Second

// watchGroup returns the agent's own view of a keeper's descendants.
func watchGroup(keeper int, dir string) (watchedGroup, error) { return newFreezer(keeper, dir) }

func (f *freezer) follow(id groupID) { f.cgroup = id }

func (f *freezer) seek(o origin) { f.tree.seek(o) }

func (f *freezer) wakeKeeper() {
	if keeper := f.tree.keeper; keeper != nil {
		_ = keeper.Signal(unix.SIGCONT)
	}
}

func (f *freezer) close() { f.tree.Close() }

func (f *freezer) signal(sig syscall.Signal) error {
	return errors.Join(f.tree.signal(sig), f.containers.Signal(sig))
}

func (f *freezer) list() []int {
	pids, _ := f.tree.PIDs()
	return append(pids, f.containers.PIDs()...)
}

func (f *freezer) remove() {
	f.tracer.release()
	f.containers.End()
	f.evictSpared()
	f.cgroup.remove()
	f.cgroup = ""
	f.tree.refresh()
}

func (f *freezer) inCgroup(p *proc.Handle) bool { return f.cgroup != "" && f.cgroup.holds(p.PID) }

func (f *freezer) freeze() error { return errors.Join(f.freezeProcesses(), f.containers.Freeze()) }

func (f *freezer) freezeProcesses() error {
	defer f.evictSpared()
	attempt := freezing{tree: f.tree, boost: f.boost, tracer: f.tracer}
	defer f.unboost()
	defer f.tracer.renew()
	if f.cgroup != "" && f.cgroup.freeze() == nil {
		attempt.except = f.inCgroup
	}
	return attempt.run()
}

func (f *freezer) thaw() error { return errors.Join(f.containers.Thaw(), f.thawProcesses()) }

// thawProcesses returns the guest to idle priority before it lets it run.
func (f *freezer) thawProcesses() error {
	f.idleSessions()
	if sessions := f.sessions(); len(sessions) > 0 {
		awaitIdleAutogroup(sessions[0])
	}
	f.thawed = time.Now()
	defer f.tracer.release()
	if f.cgroup == "" {
		return f.tree.thaw(nil)
	}
	// What the cgroup froze sleeps, and need not hear of it through SIGCONT. But the
	// death of a keeper leaves SIGSTOP pending in the first process.
	err := f.tree.thaw(func(p *proc.Handle) bool { return f.tree.mark == 0 && f.inCgroup(p) && !p.Halted() })
	return errors.Join(err, f.cgroup.thaw())
}

// continueSelfStopped is for wrappers such as su and nsenter, which stop themselves
// when they see their child stop. They get to that only after the thaw, and
// would then never pass on the child's end.
func (f *freezer) continueSelfStopped() {
	if time.Since(f.thawed) > selfStopWindow {
		return
	}
	for _, p := range slices.Backward(f.tree.members) {
		if p.State == 'T' {
			_ = p.Signal(unix.SIGCONT)
		}
	}
}

// kill ends every process, and boosts them so that their memory comes back.
func (f *freezer) kill() {
	defer func() { _ = f.containers.Signal(unix.SIGKILL) }()
	if f.cgroup != "" {
		_, _ = f.tree.scan()
		f.evictSpared()
		f.cgroup.kill()
	}
	_ = f.tree.signal(unix.SIGKILL)
	var dying []proc.Thread
	for _, p := range f.tree.members {
		if !f.tree.spared[p.PID] && p.Refresh() == nil {
			dying = append(dying, p.Awake()...)
		}
	}
	f.boost(dying)
	clear(f.boosted)
}

// boost raises threads that must be scheduled to act on a signal. At idle
// priority on a busy machine, that would take up to seconds.
func (f *freezer) boost(threads []proc.Thread) {
	if f.boosted == nil {
		f.boosted = map[int]bool{}
	}
	tried := map[int]bool{}
	for _, t := range threads {
		if f.tree.sessions[t.Session] && !tried[t.Session] {
			tried[t.Session] = true
			setAutogroup(t.PID, highestNice)
		}
		if !f.boosted[t.TID] {
			f.boosted[t.TID] = true
			boostThread(t.TID)
		}
	}
}

// unboost undoes boost. It takes all threads, because a boosted one may have made
// another. A session that the kernel will not change yet is left to a later poll.
func (f *freezer) unboost() {
	if len(f.boosted) == 0 {
		return
	}
	clear(f.boosted)
	f.idleSessions()
	for _, p := range f.tree.members {
		for _, tid := range p.ThreadIDs() {
			_ = idleCPU(tid)
		}
	}
}

// idleSessions lowers the sessions that the guest has made for itself, which
// the kernel starts at normal priority.
func (f *freezer) idleSessions() {
	for _, pid := range f.sessions() {
		if !setAutogroup(pid, lowestNice) {
			return
		}
	}
}

// sessions returns a living process from each of the guest's sessions.
func (f *freezer) sessions() []int {
	var pids []int
	seen := map[int]bool{}
	for _, p := range f.tree.members {
		if !p.Ended() && f.tree.sessions[p.Session] && !seen[p.Session] {
			seen[p.Session] = true
			pids = append(pids, p.PID)
		}
	}
	return pids
}

// woken reports whether some of a frozen guest has been woken, as by a
// SIGCONT from outside. It looks only at known members, and so is cheap.
func (f *freezer) woken() bool {
	f.tree.refresh()
	if f.cgroup != "" && !f.cgroup.frozen() {
		return true
	}
	return slices.ContainsFunc(f.tree.members, func(p *proc.Handle) bool {
		return (!p.Halted() || p.Dead() && len(p.Awake()) > 0) && !f.tree.spared[p.PID] && !f.inCgroup(p)
	})
}
