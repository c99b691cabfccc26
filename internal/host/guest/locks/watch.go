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

	// stepAfter is how long a job runs on freely. From then on it is looked at between
	// any two system calls, in case it takes its lock again at once.
	stepAfter = time.Second
	// stepBudget bounds the time in those looks, which slow a job that makes many calls.
	// Each is taken to cost stopCost more than is measured.
	stepBudget = 5 * time.Second
	stopCost   = 50 * time.Microsecond

	// namedLocks is how many files Kept names.
	namedLocks = 3
)

// Job is the processes that a Watch looks after.
type Job interface {
	// PIDs returns the living processes.
	PIDs() []int
	Freeze() error
	Thaw() error
	// Step has each running thread wait at a system call if goOn says no, until the next
	// Step, Freeze or Thaw. It does not block. Where it is not allowed, it does nothing.
	// goOn is told of a call that only moves data.
	Step(goOn func(dataOnly bool) bool)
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
	// stepped is the time spent of stepBudget, and stepping says that the job is stepped now.
	stepped  time.Duration
	stepping bool
}

// Begin is for a job that has just been frozen. It reports whether it has thawed the job
// again, in which case Poll must be called until it returns false.
func (w *Watch) Begin(job Job) (waiting bool) {
	if w.deadline.IsZero() {
		w.deadline, w.stepped = time.Now().Add(Patience), 0
		w.unbroken = held(job.PIDs())
		return w.decide(job, slices.Clone(w.unbroken))
	}
	return w.decide(job, w.look(job))
}

// Poll freezes the job once it has let go, or Patience is over, and then returns false.
func (w *Watch) Poll(job Job) (waiting bool) {
	if now := time.Now(); now.Before(w.deadline) {
		if now.Before(w.notBefore) {
			return true
		}
		if holder := w.holder(job); holder != 0 {
			w.step(job, holder)
			w.notBefore = now.Add(5 * time.Since(now))
			return true
		}
	}
	_ = job.Freeze()
	return w.decide(job, w.look(job))
}

// holder returns a process with a lock that it may yet let go, or 0.
func (w *Watch) holder(job Job) (holder int) {
	var all []lock
	for _, pid := range job.PIDs() {
		locks := held([]int{pid})
		if holder == 0 && w.blocking(locks) {
			holder = pid
		}
		all = append(all, locks...)
	}
	w.unbroken = among(w.unbroken, all)
	return holder
}

// step has the job wait for the next Poll as soon as the holder has let go.
func (w *Watch) step(job Job, holder int) {
	switch {
	case time.Until(w.deadline) > Patience-stepAfter:
	case w.stepped < stepBudget:
		w.stepping = true
		job.Step(func(dataOnly bool) bool {
			began := time.Now()
			defer func() { w.stepped += stopCost + time.Since(began) }()
			return dataOnly || w.blocking(held([]int{holder}))
		})
	case w.stepping:
		w.stepping = false
		_ = job.Thaw()
	}
}

// decide thaws a frozen job that holds a lock which it may yet let go.
func (w *Watch) decide(job Job, locks []lock) (waiting bool) {
	w.lasting, w.stepping = among(w.lasting, locks), false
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
	if len(w.kept) == 0 {
		return ""
	}
	return fmt.Sprintf("it is frozen with a lock on %s, which it did not let go in %v; whatever needs that waits until the job goes on or is cancelled",
		describe(w.kept), Patience)
}

// Names returns the files on which some processes hold locks now, for a message, or "".
func Names(pids []int) string { return describe(held(pids)) }

func describe(locks []lock) string {
	var names []string
	for _, l := range locks {
		names = append(names, fmt.Sprintf("%q", l.path))
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if more := len(names) - namedLocks; more > 0 {
		names = append(names[:namedLocks], fmt.Sprintf("%d more", more))
	}
	return strings.Join(names, " and ")
}
