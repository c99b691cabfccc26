package joblog

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"sublet/internal/format/table"
	"sublet/internal/model/workload"
)

// The statuses of the Standard Workload Format.
const (
	jobFailed    = 0
	jobCompleted = 1
	jobCancelled = 5
)

// jobPhase is how far a job had come when its record was written.
type jobPhase uint8

const (
	phaseUnknown jobPhase = iota
	phaseWaiting
	phaseNeverRan
	phaseRunning
	phaseOver
)

// record is what a batch system says of one job, in the terms that all of
// them share. A time that is not known is zero, and any other quantity negative.
type record struct {
	// id tells the job from others of its cluster, and number is the same as a
	// positive integer, if it has that form.
	cluster, id string
	number      int

	submit, start, end    time.Time
	wait, run, limit      time.Duration
	procs, requestedProcs int
	// suspended is taken from a run time that has to be worked out.
	suspended time.Duration
	// cpu, usedKB and requestedKB are of the whole job.
	cpu                 time.Duration
	usedKB, requestedKB float64

	phase  jobPhase
	status int

	user, group, application, queue, partition string

	// remarks are for the summary. Each completes "3 rows ...".
	remarks []string
}

func newRecord() record {
	const unknown = workload.Unknown
	return record{
		wait: unknown, run: unknown, limit: unknown, procs: unknown, requestedProcs: unknown,
		cpu: unknown, usedKB: unknown, requestedKB: unknown, status: unknown,
	}
}

// jobStates are the words for a state that Slurm and job tables use, folded.
var jobStates = []struct {
	words  string
	phase  jobPhase
	status int
}{
	{"completed cd complete done finished success succeeded ok", phaseOver, jobCompleted},
	{"cancelled ca canceled revoked rv removed deleted aborted killed", phaseOver, jobCancelled},
	{"failed f failure error timeout to nodefail nf bootfail bf outofmemory outofme oom deadline dl " +
		"preempted pr requeued rq resizing rs", phaseOver, jobFailed},
	{"running r suspended s completing cg configuring cf", phaseRunning, workload.Unknown},
	{"pending pd queued waiting idle held", phaseWaiting, workload.Unknown},
}

const unknownStateRemark = "kept with unknown status: the state is not a word that sublet knows"

// setState reads a state such as "CANCELLED by 1002", and reports whether it
// knows the word.
func (r *record) setState(text string) bool {
	text, _, _ = strings.Cut(strings.ToLower(text), " by")
	word := table.FoldName(text)
	for _, state := range jobStates {
		for known := range strings.SplitSeq(state.words, " ") {
			if known == word {
				r.phase, r.status = state.phase, state.status
				return true
			}
		}
	}
	return false
}

// derive works out the wait, the run time and the phase from what was given.
// Only a job that ran and ended has a run time: the time so far of a running job
// would pass for its length.
func (r *record) derive() error {
	if r.submit.IsZero() {
		return errors.New("the job has no submit time")
	}
	if r.phase == phaseUnknown {
		r.phase = r.phaseByTimes()
	}
	if r.phase == phaseOver && r.run < 0 && !r.start.IsZero() && !r.end.IsZero() {
		if r.run = r.end.Sub(r.start); r.run < 0 {
			return fmt.Errorf("the job ends %s before it starts; check --tz and the order of the columns", -r.run)
		}
		r.run = max(0, r.run-max(0, r.suspended))
	}
	switch {
	case r.phase == phaseWaiting:
		r.wait = workload.Unknown
	case r.wait >= 0:
	case !r.start.IsZero():
		r.wait = r.start.Sub(r.submit)
	case r.phase == phaseNeverRan && !r.end.IsZero():
		r.wait = r.end.Sub(r.submit)
	}
	if r.phase != phaseOver {
		r.run, r.cpu, r.usedKB = workload.Unknown, workload.Unknown, workload.Unknown
	}
	if longest := max(r.wait, r.run); longest > table.MaxExtent {
		return fmt.Errorf("the job waits or runs for %d years, and the limit is %d; check its times", longest/table.LeapYear, table.MaxYears)
	}
	return nil
}

func (r *record) phaseByTimes() jobPhase {
	switch {
	case r.run >= 0 || !r.start.IsZero() && !r.end.IsZero():
		return phaseOver
	case !r.start.IsZero() || r.wait >= 0:
		return phaseRunning
	case !r.end.IsZero():
		return phaseNeverRan
	}
	return phaseWaiting
}

// job returns the fields that need no other record. The format counts CPU time
// and memory for each processor.
func (r *record) job() workload.Job {
	const unknown = workload.Unknown
	job := workload.Job{
		Number: r.number, Wait: max(unknown, r.wait), Run: r.run, Procs: positive(r.procs), RequestedProcs: positive(r.requestedProcs),
		CPU: unknown, RequestedTime: positive(r.limit), Status: r.status, After: unknown, Think: unknown,
	}
	// Where use is not measured, batch systems log zero.
	if r.cpu > 0 && job.Procs > 0 {
		job.CPU = (r.cpu / time.Duration(job.Procs)).Round(time.Millisecond)
	}
	job.MemoryKB, job.RequestedMemoryKB = kbEach(r.usedKB, job.Procs), kbEach(r.requestedKB, job.Size())
	return job
}

// positive returns n if it is above zero, and otherwise workload.Unknown.
func positive[T int | time.Duration](n T) T {
	if n <= 0 {
		return workload.Unknown
	}
	return n
}

func kbEach(total float64, procs int) float64 {
	if total <= 0 || total >= swfMaxWhole || procs <= 0 {
		return workload.Unknown
	}
	return float64(int64(total/float64(procs) + 0.5))
}

// unixTime reads a batch system's seconds since 1970, in which 0 means never.
func unixTime(name string, seconds float64) (time.Time, error) {
	if seconds <= 0 {
		return time.Time{}, nil
	}
	t := time.UnixMilli(int64(min(seconds, swfMaxStart) * 1000)).UTC()
	if err := table.CheckYear(t); err != nil {
		return time.Time{}, fmt.Errorf("%s %.0f %w", name, seconds, err)
	}
	return t, nil
}

// knownCount is table.KnownSeconds for a count.
func knownCount(n float64) int {
	if n < 0 || n >= 1<<31-1 {
		return workload.Unknown
	}
	return int(n)
}

// correctPhase finds the jobs that Slurm calls over, but that never ran. Before
// 23.02 it gave them a start, at the moment they were cancelled.
func (r *record) correctPhase(nodes string, hasStart bool) {
	instant := r.run == 0 || r.run < 0 && r.start.Equal(r.end) && !r.start.IsZero()
	unstarted := hasStart && r.start.IsZero() && r.run <= 0
	unplaced := nodes == "None assigned" && r.run <= 0 || nodes == "" && instant && r.status == jobCancelled
	if (r.phase == phaseOver || r.phase == phaseUnknown && !r.end.IsZero()) && (unstarted || unplaced) {
		r.phase = phaseNeverRan
	}
}
