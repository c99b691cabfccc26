package batchsim

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"sublet/internal/model/workload"
)

// NoRequest says what becomes of a job whose log gives no requested time.
type NoRequest string

const (
	// RequestRun has the job request just its run time, which flatters every
	// policy that backfills.
	RequestRun NoRequest = "run"
	// RequestLongest has it request the longest run time in the log, as under a
	// site's default limit.
	RequestLongest NoRequest = "longest"
	// RequestSkip leaves it out, as Gaussier et al. do.
	RequestSkip NoRequest = "skip"
)

// Skipped counts the jobs that cannot be simulated, each under the first cause
// that applies.
type Skipped struct {
	NoRunTime    int `json:"no_run_time"`
	NoSubmitTime int `json:"no_submit_time"`
	NoSize       int `json:"no_size"`
	TooLarge     int `json:"too_large"`
	NoRequest    int `json:"no_requested_time"`
}

// Total returns the number of jobs left out.
func (s Skipped) Total() int {
	return s.NoRunTime + s.NoSubmitTime + s.NoSize + s.TooLarge + s.NoRequest
}

// String lists the causes that occur, such as "8 with no run time".
func (s Skipped) String() string {
	return list(
		cause{s.NoRunTime, "with no run time"}, cause{s.NoSubmitTime, "with no submit time"},
		cause{s.NoSize, "with no size"}, cause{s.TooLarge, "larger than the cluster"},
		cause{s.NoRequest, "with no requested time"})
}

// Adjusted counts the jobs that are simulated, but not just as their row has
// them. A job may be counted under several.
type Adjusted struct {
	// NoRequest jobs were given a requested time.
	NoRequest int `json:"no_requested_time"`
	// Cut jobs ran longer than requested, and are stopped at the request.
	Cut int `json:"cut_to_requested_time"`
	// NoRequestedSize jobs take the size that they were allocated.
	NoRequestedSize int `json:"no_requested_size"`
	// Rounded jobs had a time that was not whole seconds.
	Rounded int `json:"rounded_to_seconds"`
	// OutOfOrder jobs stand in the file after one that was submitted later.
	OutOfOrder int `json:"out_of_order"`
}

// String lists the adjustments that occur, and is empty if none does.
func (a Adjusted) String() string {
	return list(
		cause{a.Cut, "stopped at the requested time"}, cause{a.NoRequest, "given a requested time"},
		cause{a.NoRequestedSize, "sized by the processors allocated"}, cause{a.Rounded, "rounded to whole seconds"},
		cause{a.OutOfOrder, "put in order of submission"})
}

type cause struct {
	jobs  int
	words string
}

func list(causes ...cause) string {
	var parts []string
	for _, c := range causes {
		if c.jobs > 0 {
			parts = append(parts, humanize.Comma(int64(c.jobs))+" "+c.words)
		}
	}
	return strings.Join(parts, "; ")
}

// task is a job as the scheduler sees it. Times are in seconds, and
// 0 < run <= request.
type task struct {
	submit, run, request int64
	size                 int
	// row is the job's index in the log.
	row int
}

// Batch is the jobs of a log that a cluster can run, ready to be simulated any
// number of times, also concurrently.
type Batch struct {
	Log      *workload.Log
	Procs    int
	Skipped  Skipped
	Adjusted Adjusted
	// tasks are in order of submission, and then of the file.
	tasks []task
}

// Admit prepares a log for a cluster of procs processors. The log must not be
// changed afterwards.
func Admit(log *workload.Log, procs int, noRequest NoRequest) *Batch {
	b := &Batch{Log: log, Procs: procs, tasks: make([]task, 0, len(log.Jobs))}
	var longest time.Duration
	if noRequest == RequestLongest {
		for i := range log.Jobs {
			longest = max(longest, log.Jobs[i].Run)
		}
	}
	var latest int64
	for row := range log.Jobs {
		job := &log.Jobs[row]
		if count := b.causeToSkip(job, noRequest); count != nil {
			*count++
			continue
		}
		t := b.taskOf(job, longest)
		t.row = row
		if t.submit < latest {
			b.Adjusted.OutOfOrder++
		}
		latest = max(latest, t.submit)
		b.tasks = append(b.tasks, t)
	}
	if b.Adjusted.OutOfOrder > 0 {
		slices.SortFunc(b.tasks, func(x, y task) int { return cmp.Or(cmp.Compare(x.submit, y.submit), x.row-y.row) })
	}
	return b
}

// Len returns the number of jobs that can be simulated.
func (b *Batch) Len() int { return len(b.tasks) }

// logged returns a job as the log has it.
func (b *Batch) logged(job int32) *workload.Job { return &b.Log.Jobs[b.tasks[job].row] }

// causeToSkip returns the counter of what rules the job out, or nil.
func (b *Batch) causeToSkip(job *workload.Job, noRequest NoRequest) *int {
	switch {
	case job.Run <= 0:
		return &b.Skipped.NoRunTime
	case job.Submit < 0:
		return &b.Skipped.NoSubmitTime
	case job.Size() <= 0:
		return &b.Skipped.NoSize
	case max(job.Procs, job.RequestedProcs) > b.Procs:
		return &b.Skipped.TooLarge
	case job.RequestedTime <= 0 && noRequest == RequestSkip:
		return &b.Skipped.NoRequest
	}
	return nil
}

func (b *Batch) taskOf(job *workload.Job, longest time.Duration) task {
	request := job.RequestedTime
	if job.Submit%time.Second != 0 || job.Run%time.Second != 0 || request > 0 && request%time.Second != 0 {
		b.Adjusted.Rounded++
	}
	if request <= 0 {
		request = max(job.Run, longest)
		b.Adjusted.NoRequest++
	}
	if job.RequestedProcs <= 0 {
		b.Adjusted.NoRequestedSize++
	}
	t := task{submit: seconds(job.Submit), run: max(1, seconds(job.Run)), request: max(1, seconds(request)), size: job.Size()}
	if t.run > t.request {
		t.run = t.request
		b.Adjusted.Cut++
	}
	return t
}

// seconds rounds a length to the nearest second.
func seconds(d time.Duration) int64 { return int64(d.Round(time.Second) / time.Second) }

func duration(s int64) time.Duration { return time.Duration(s) * time.Second }
