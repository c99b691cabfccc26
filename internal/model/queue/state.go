// Package queue holds the rules of one machine's job queue: which jobs are ready, which
// of those start, and what follows when one ends.
package queue

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// ID numbers a job. Ids rise from 1, and are never used again.
type ID int64

func (id ID) String() string { return strconv.FormatInt(int64(id), 10) }

// State is how far a job has come.
type State string

// The states. The last three are final, until the job is retried.
const (
	Waiting   State = "waiting"
	Running   State = "running"
	Frozen    State = "frozen"
	Done      State = "done"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// Finished reports whether the state is final.
func (s State) Finished() bool { return s == Done || s == Failed || s == Cancelled }

// Dependency is a job that another was submitted after.
type Dependency struct {
	ID    ID
	State State
}

// Verdict is what its dependencies mean for a job that has not started.
type Verdict struct {
	// State is Waiting, or else that of the dependency which Reason names.
	State  State
	Reason string
	// Blocked is set while a dependency has yet to succeed.
	Blocked bool
}

// Resolve lets a job start once all of its dependencies have succeeded. It fails with one
// that failed, and is otherwise cancelled with one that was cancelled.
func Resolve(after []Dependency) Verdict {
	verdict := Verdict{State: Waiting}
	for _, d := range after {
		switch d.State {
		case Failed:
			return Verdict{Failed, fmt.Sprintf("not started, because job %d failed", d.ID), true}
		case Cancelled:
			verdict = Verdict{Cancelled, fmt.Sprintf("not started, because job %d was cancelled", d.ID), true}
		case Waiting, Running, Frozen:
			verdict.Blocked = true
		}
	}
	return verdict
}

// Outcome is how an attempt ended.
type Outcome int

// The outcomes.
const (
	Success Outcome = iota
	// Failure is the job's own, and uses up a retry.
	Failure
	// Interruption is none of the job's doing, as with a reboot or a reclaim.
	Interruption
	Cancellation
)

// Next returns a job's state after an attempt, and how many of its attempts have then failed.
func (o Outcome) Next(failures, retries int) (State, int) {
	switch {
	case o == Success:
		return Done, failures
	case o == Cancellation:
		return Cancelled, failures
	case o == Interruption:
		return Waiting, failures
	case failures < retries:
		return Waiting, failures + 1
	}
	return Failed, failures + 1
}

// Summary counts a queue's jobs by state.
type Summary struct {
	Waiting   int `json:"waiting"`
	Running   int `json:"running"`
	Frozen    int `json:"frozen"`
	Done      int `json:"done"`
	Failed    int `json:"failed"`
	Cancelled int `json:"cancelled"`
	// Failures are the latest few of the failed jobs, newest first.
	Failures []FailedJob `json:"failures,omitempty"`
}

// FailedJob names a job that failed, and says why.
type FailedJob struct {
	ID     ID     `json:"id"`
	Name   string `json:"name,omitempty"`
	Reason string `json:"reason"`
}

// Add counts more jobs in a state.
func (s *Summary) Add(state State, jobs int) {
	counts := map[State]*int{Waiting: &s.Waiting, Running: &s.Running, Frozen: &s.Frozen, Done: &s.Done, Failed: &s.Failed, Cancelled: &s.Cancelled}
	*counts[state] += jobs
}

// Left counts the jobs that have not finished.
func (s Summary) Left() int { return s.Waiting + s.Running + s.Frozen }

// String lists the counts that are not zero, as in "38 done, 1 failed, 1 waiting".
func (s Summary) String() string {
	say := func(count int, state State) string { return fmt.Sprint(count, " ", state) }
	parts := []string{
		say(s.Done, Done), say(s.Failed, Failed), say(s.Cancelled, Cancelled),
		say(s.Running, Running), say(s.Frozen, Frozen), say(s.Waiting, Waiting),
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part[0] == '0' }), ", ")
}
