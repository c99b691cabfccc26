package guest

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// freezer stops and continues a keeper's guest: through its cgroup if it has
// one, and with signals for whatever is outside that.
type freezer struct {
	tree   *Tree
	cgroup cgroup
	// raised holds the threads that hurry took out of idle priority.
	raised map[int]bool
	thawed time.Time
}

// echoPatience is how long after a thaw a stop is put down to the freeze.
const echoPatience = 3 * time.Second

func (f *freezer) inCgroup() func(*process) bool {
	if f.cgroup == "" {
		return nil
	}
	return func(p *process) bool { return f.cgroup.holds(p.pid) }
}

func (f *freezer) freeze() error {
	attempt := freezing{tree: f.tree, except: f.inCgroup(), hurry: f.hurry}
	defer f.lower()
	if f.cgroup != "" && f.cgroup.freeze() != nil {
		attempt.except = nil
	}
	return attempt.run()
}

// thaw returns the guest to idle priority before it lets it run.
func (f *freezer) thaw() error {
	f.idleSessions()
	if sessions := f.sessions(); len(sessions) > 0 {
		insistOnIdleAutogroup(sessions[0])
	}
	f.thawed = time.Now()
	if f.cgroup == "" {
		return f.tree.thaw(nil)
	}
	// What the cgroup froze sleeps, and need not hear of it through SIGCONT.
	inside := f.inCgroup()
	err := f.tree.thaw(func(p *process) bool { return inside(p) && !p.halted() })
	return errors.Join(err, f.cgroup.thaw())
}

// continueEchoes is for wrappers such as su and nsenter, which stop themselves
// when they see their child stop. They get to that only after the thaw, and
// would then never pass on the child's end.
func (f *freezer) continueEchoes() {
	if time.Since(f.thawed) > echoPatience {
		return
	}
	for _, p := range f.tree.members {
		if p.state == 'T' {
			_ = p.signal(unix.SIGCONT)
		}
	}
}

// kill ends every process, and hurries them so that their memory comes back.
func (f *freezer) kill() {
	if f.cgroup != "" {
		f.cgroup.kill()
	}
	_ = f.tree.signal(unix.SIGKILL)
	var dying []thread
	for _, p := range f.tree.members {
		if p.refresh() == nil {
			dying = append(dying, p.awake()...)
		}
	}
	f.hurry(dying)
	clear(f.raised)
}

// hurry raises threads that must be scheduled to act on a signal. At idle
// priority on a busy machine, that would take up to seconds.
func (f *freezer) hurry(threads []thread) {
	if f.raised == nil {
		f.raised = map[int]bool{}
	}
	tried := map[int]bool{}
	for _, t := range threads {
		if f.tree.sessions[t.session] && !tried[t.session] {
			tried[t.session] = true
			setAutogroup(t.pid, highestNice)
		}
		if !f.raised[t.tid] {
			f.raised[t.tid] = true
			raise(t.tid)
		}
	}
}

// lower undoes hurry. It takes all threads, because a raised one may have made
// another. A session that the kernel will not change yet is left to a later look.
func (f *freezer) lower() {
	if len(f.raised) == 0 {
		return
	}
	clear(f.raised)
	f.idleSessions()
	for _, p := range f.tree.members {
		for _, tid := range p.threadIDs() {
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
		if !p.ended() && f.tree.sessions[p.session] && !seen[p.session] {
			seen[p.session] = true
			pids = append(pids, p.pid)
		}
	}
	return pids
}

// stirring reports whether some of a frozen guest has been woken, as by a
// SIGCONT from outside. It looks only at known members, and so is cheap.
func (f *freezer) stirring() bool {
	f.tree.refresh()
	inside := f.inCgroup()
	if inside != nil && !f.cgroup.frozen() {
		return true
	}
	for _, p := range f.tree.members {
		if (!p.halted() || p.dead() && len(p.awake()) > 0) && (inside == nil || !inside(p)) {
			return true
		}
	}
	return false
}
