package guest

import (
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// freezePatience bounds the wait for threads that have SIGSTOP pending. They
	// run no more of their own code, but must be scheduled to show as stopped.
	freezePatience = 200 * time.Millisecond
	// freezeLimit bounds the fight with a tree that keeps forking or waking.
	freezeLimit = 2 * time.Second
	// vforkPatience is how long the child of a vfork may run on towards its exec.
	// Until then its parent sleeps in a way that SIGSTOP does not interrupt.
	vforkPatience = 25 * time.Millisecond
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
func (t *Tree) thaw(except func(*process) bool) error {
	_, err := t.scan()
	for _, p := range slices.Backward(t.members) {
		if except != nil && except(p) {
			continue
		}
		if refused := p.signal(unix.SIGCONT); refused != nil {
			err = fmt.Errorf("thaw process %d: %w", p.pid, refused)
		}
	}
	return err
}

// freezing is one attempt to stop a tree.
type freezing struct {
	tree *Tree
	// except, if not nil, picks members that are frozen by other means.
	except func(*process) bool
	// hurry, if not nil, is given the threads that wait for a processor.
	hurry func([]thread)
	began time.Time
	err   error
}

// sweep is what one pass over the tree found.
type sweep struct {
	changed bool
	// loose threads had to be signalled; pending ones had been already.
	loose, pending []thread
}

// run sweeps until two passes in a row find nothing to do. One is not enough,
// because a process may wake another that was looked at earlier, and then stop.
func (f *freezing) run() error {
	f.began = time.Now()
	for quiet := 0; ; {
		found, waited := f.sweep(), time.Since(f.began)
		runnable := slices.DeleteFunc(found.pending, func(t thread) bool { return t.state == 'D' })
		settled := !found.changed && len(found.loose) == 0
		if settled && (len(runnable) == 0 || waited > freezePatience) {
			if quiet++; quiet == 2 {
				return f.err
			}
			continue
		}
		quiet = 0
		if waited > freezeLimit {
			if len(found.loose) > 0 {
				return fmt.Errorf("process %d was still running after %v of freezing", found.loose[0].pid, freezeLimit)
			}
			return f.err
		}
		if f.hurry != nil && len(runnable) > 0 {
			f.hurry(runnable)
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
	var vforked []*process
	for _, p := range f.tree.members {
		if p.ended() && found.changed {
			// It may have left a child in its group that no scan is quick enough for.
			f.stopGroup(p, groups)
		}
		if p.ended() || f.except != nil && f.except(p) {
			continue
		}
		if f.holdsParent(p) {
			vforked = append(vforked, p)
			continue
		}
		f.stop(p, groups, &found)
	}
	for _, p := range vforked {
		_ = p.signal(unix.SIGCONT)
		child := thread{p.pid, p.pid, p.status}
		found.loose, found.pending = append(found.loose, child), append(found.pending, child)
	}
	return found
}

// stop signals each thread. A signal to the process would go to one thread, and
// the others would run on until that one was scheduled.
func (f *freezing) stop(p *process, groups map[int]bool, found *sweep) {
	for _, t := range p.awake() {
		if t.pending.has(unix.SIGSTOP) {
			found.pending = append(found.pending, t)
			continue
		}
		f.stopGroup(p, groups)
		if err := unix.Tgkill(t.pid, t.tid, unix.SIGSTOP); err == nil {
			found.loose = append(found.loose, t)
		} else if !gone(err) {
			f.err = fmt.Errorf("freeze process %d: %w", p.pid, err)
		}
	}
}

// stopGroup does nothing if the group may hold members that are excepted.
func (f *freezing) stopGroup(p *process, done map[int]bool) {
	if f.except == nil {
		f.tree.signalGroup(p, unix.SIGSTOP, done)
	}
}

// holdsParent reports whether p is taken for the child of a vfork: it has the
// very memory of a parent that sleeps uninterruptibly.
func (f *freezing) holdsParent(p *process) bool {
	parent := f.tree.byPID[p.parent]
	if parent == nil || time.Since(f.began) > vforkPatience {
		return false
	}
	return p.threads == 1 && p.virtual == parent.virtual && p.resident == parent.resident &&
		slices.ContainsFunc(parent.awake(), func(t thread) bool { return t.state == 'D' })
}
