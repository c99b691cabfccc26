package guest

import (
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"sublet/internal/host/proc"
)

const (
	// pendingTimeout bounds the wait for threads that have SIGSTOP pending. They
	// run no more of their own code, but must be scheduled to show as stopped.
	pendingTimeout = 200 * time.Millisecond
	// freezeTimeout bounds the attempts on a tree that keeps forking or waking.
	freezeTimeout = 2 * time.Second
	// vforkTimeout is how long the child of a vfork may run on towards its exec.
	// Until then its parent sleeps in a way that SIGSTOP does not interrupt.
	vforkTimeout = 25 * time.Millisecond
	// parentTimeout is how long a process may run on until the shell that controls it has stopped.
	parentTimeout = 500 * time.Millisecond
	freezePause   = 500 * time.Microsecond
)

// Freeze stops every member with SIGSTOP. It returns once they are stopped, or
// after a bounded wait if some are held in the kernel with the signal pending.
func (t *Tree) Freeze() error { return (&freezing{tree: t}).run() }

// Thaw continues every member, also one that was stopped before Freeze.
func (t *Tree) Thaw() error { return t.thaw(nil) }

// Kill ends every member. They are frozen first, so that none forks out of reach.
func (t *Tree) Kill() error {
	_ = t.Freeze()
	return t.signal(unix.SIGKILL)
}

// thaw goes from children to parents. So no parent sees a child stopped, or
// exits and orphans a stopped process group, which the kernel would hang up.
func (t *Tree) thaw(except func(*proc.Handle) bool) error {
	_, err := t.scan()
	for _, p := range slices.Backward(t.members) {
		if t.spared[p.PID] || except != nil && except(p) {
			continue
		}
		if refused := p.Signal(unix.SIGCONT); refused != nil {
			err = fmt.Errorf("thaw process %d: %w", p.PID, refused)
		}
	}
	return err
}

// freezing is one attempt to stop a tree.
type freezing struct {
	tree *Tree
	// except, if not nil, picks members that are frozen by other means.
	except func(*proc.Handle) bool
	// boost, if not nil, is given the threads that wait for a processor.
	boost func([]proc.Thread)
	// tracer, if not nil, holds the threads that it can, and SIGSTOP is for the rest.
	tracer *tracer
	began  time.Time
	err    error
}

// sweep is what one pass over the tree found.
type sweep struct {
	changed bool
	// signalled threads were sent SIGSTOP in this pass; pending ones had been already.
	signalled, pending []proc.Thread
}

// run sweeps until two passes in a row find nothing to do. One is not enough,
// because a process may wake another that was looked at earlier, and then stop.
func (f *freezing) run() error {
	f.began = time.Now()
	for quiet := 0; ; {
		found, waited := f.sweep(), time.Since(f.began)
		runnable := slices.DeleteFunc(found.pending, func(t proc.Thread) bool { return t.State == 'D' })
		settled := !found.changed && len(found.signalled) == 0
		if settled && (len(runnable) == 0 || waited > pendingTimeout) {
			quiet++
			if quiet == 2 {
				return f.err
			}
			continue
		}
		quiet = 0
		if waited > freezeTimeout {
			if len(found.signalled) > 0 {
				return fmt.Errorf("process %d was still running after %v of freezing", found.signalled[0].PID, freezeTimeout)
			}
			return f.err
		}
		if f.boost != nil && len(runnable) > 0 {
			f.boost(runnable)
		}
		if !found.changed {
			time.Sleep(freezePause + waited/16)
		}
	}
}

func (f *freezing) sweep() sweep {
	var found sweep
	found.changed, f.err = f.tree.scan()
	groups := map[int]bool{}
	var vforked []*proc.Handle
	for _, p := range f.tree.members {
		// It may have left a child in its group that no scan is quick enough for.
		if p.Ended() && found.changed && (f.tracer == nil || time.Since(f.began) > vforkTimeout) && !f.awaitsShell(p, groups) {
			f.stopGroup(p, groups)
		}
		if p.Ended() || f.tree.spared[p.PID] || f.except != nil && f.except(p) {
			continue
		}
		if f.holdsParent(p) {
			vforked = append(vforked, p)
			continue
		}
		f.stop(p, groups, &found)
	}
	for _, p := range vforked {
		_ = p.Signal(unix.SIGCONT)
		f.tracer.drop(p.PID)
		child := proc.Thread{PID: p.PID, TID: p.PID, Status: p.Status}
		found.signalled, found.pending = append(found.signalled, child), append(found.pending, child)
	}
	return found
}

// stop signals each thread. A signal to the process would go to one thread, and
// the others would run on until that one was scheduled.
func (f *freezing) stop(p *proc.Handle, groups map[int]bool, found *sweep) {
	for _, t := range p.Awake() {
		if t.Pending.Has(unix.SIGSTOP) {
			found.pending = append(found.pending, t)
			continue
		}
		switch {
		case f.tracer.hold(t):
		case f.awaitsShell(p, groups):
			found.signalled = append(found.signalled, t)
			continue
		default:
			f.stopGroup(p, groups)
		}
		if err := unix.Tgkill(t.PID, t.TID, unix.SIGSTOP); err == nil {
			found.signalled = append(found.signalled, t)
		} else if !proc.Gone(err) {
			f.err = fmt.Errorf("freeze process %d: %w", p.PID, err)
		}
	}
}

// awaitsShell reports whether p is under job control, and its parent could still see it
// stop. It then keeps p's group from being signalled in this pass. A parent that stops
// first and is continued last sees nothing.
func (f *freezing) awaitsShell(p *proc.Handle, groups map[int]bool) bool {
	parent := f.tree.byPID[p.Parent]
	if parent == nil || f.tree.spared[p.Parent] || parent.Group == p.Group || parent.Session != p.Session || time.Since(f.began) > parentTimeout {
		return false
	}
	if f.except != nil && f.except(parent) || !slices.ContainsFunc(parent.Awake(), func(t proc.Thread) bool { return t.State != 'D' }) {
		return false
	}
	groups[p.Group] = true
	return true
}

// stopGroup does nothing if the group may hold members that are excepted.
func (f *freezing) stopGroup(p *proc.Handle, done map[int]bool) {
	if f.except == nil {
		f.tree.signalGroup(p, unix.SIGSTOP, done)
	}
}

// holdsParent reports whether p is taken for the child of a vfork: it has the
// very memory of a parent that sleeps uninterruptibly.
func (f *freezing) holdsParent(p *proc.Handle) bool {
	parent := f.tree.byPID[p.Parent]
	if parent == nil || time.Since(f.began) > vforkTimeout {
		return false
	}
	return p.Threads == 1 && p.Virtual == parent.Virtual && p.Resident == parent.Resident &&
		slices.ContainsFunc(parent.Awake(), func(t proc.Thread) bool { return t.State == 'D' })
}
