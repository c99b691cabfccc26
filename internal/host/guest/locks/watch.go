// Package locks keeps a job from being frozen while it locks others out.
//
// The job is always frozen first, and looked at then, when it cannot take or drop a lock.
// If it holds one, it runs on until it has let go. sublet never takes the job's locks
// itself, because a job that does not wait for them would fail.
package locks

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// Patience is the longest that a job runs on for its locks.
	Patience = 30 * time.Second
	// Pause is the time between two calls of Poll.
	Pause = 2 * time.Millisecond

	// namedLocks is how many files Kept names.
	namedLocks = 3
)

// Job is the processes that a Watch looks after.
type Job interface {
	// PIDs returns the living processes.
	PIDs() []int
	Freeze() error
	Thaw() error
}

// lock is a file with which a process keeps others out.
type lock struct {
	path string
	// holding tells this lock from a later one on the same file, as far as the system can.
	holding string
}

// Watch follows the locks of one job. The zero value is ready. It is not safe for
// concurrent use.
type Watch struct {
	// deadline is zero unless the job is running on.
	deadline time.Time
	// unbroken has the locks that every look has found since the wait began.
	unbroken []lock
	// lasting has those that outlasted a wait, and have not been seen let go since.
	lasting []lock
	// kept has those that the job was left frozen with.
	kept []lock
	// notBefore keeps looking at a large job from taking more than a fifth of a core.
	notBefore time.Time
}

// Begin is for a job that has just been frozen. It reports whether it has thawed the job
// again, in which case Poll must be called until it returns false.
func (w *Watch) Begin(job Job) (waiting bool) {
	if w.deadline.IsZero() {
		w.deadline = time.Now().Add(Patience)
		w.unbroken = held(job.PIDs())
		return w.decide(job, slices.Clone(w.unbroken))
	}
	return w.decide(job, w.look(job))
}

// Poll freezes the job once it has let go, or Patience is over, and then returns false.
func (w *Watch) Poll(job Job) (waiting bool) {
	now := time.Now()
	if now.Before(w.deadline) {
		if now.Before(w.notBefore) {
			return true
		}
		blocking := w.blocking(w.look(job))
		w.notBefore = now.Add(5 * time.Since(now))
		if blocking {
			return true
		}
	}
	_ = job.Freeze()
	return w.decide(job, w.look(job))
}

// decide thaws a frozen job that holds a lock which it may yet let go.
func (w *Watch) decide(job Job, locks []lock) (waiting bool) {
	w.lasting = among(w.lasting, locks)
	if w.blocking(locks) && time.Now().Before(w.deadline) {
		w.kept = nil
		_ = job.Thaw()
		return true
	}
	w.deadline, w.kept, w.lasting = time.Time{}, locks, w.unbroken
	return false
}

func (w *Watch) look(job Job) []lock {
	locks := held(job.PIDs())
	w.unbroken = among(w.unbroken, locks)
	return locks
}

func (w *Watch) blocking(locks []lock) bool {
	return slices.ContainsFunc(locks, func(l lock) bool { return !slices.Contains(w.lasting, l) })
}

// among removes from some locks those that are not in the others.
func among(some, others []lock) []lock {
	return slices.DeleteFunc(slices.Clone(some), func(l lock) bool { return !slices.Contains(others, l) })
}

// Cancel is for a job that is thawed for good, or told to end.
func (w *Watch) Cancel() { w.deadline, w.kept = time.Time{}, nil }

// Observe is for each poll of a running job. A lock that it finds let go is waited for
// again. It costs nothing unless a lock has outlasted a wait.
func (w *Watch) Observe(pids []int) {
	if len(w.lasting) > 0 {
		w.lasting = among(w.lasting, held(pids))
	}
}

// Kept returns a phrase that names the locks which the frozen job holds, or "".
func (w *Watch) Kept() string {
	var names []string
	for _, l := range w.kept {
		names = append(names, fmt.Sprintf("%q", l.path))
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if more := len(names) - namedLocks; more > 0 {
		names = append(names[:namedLocks], fmt.Sprintf("%d more", more))
	}
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("it is frozen with a lock on %s, which it did not let go in %v; whatever needs that waits until the job goes on or is cancelled",
		strings.Join(names, " and "), Patience)
}
