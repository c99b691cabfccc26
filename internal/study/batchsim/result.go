package batchsim

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"time"

	"sublet/internal/model/workload"
)

// slowdownBound is the run time below which a job's slowdown grows no further.
const slowdownBound = 10 * time.Second

// Outcome is what became of one job.
type Outcome struct {
	Job  *workload.Job
	Size int
	// Run is the time that the job needs on the cluster.
	Submit, Run time.Duration
	// Turnaround is from submission to the end. Wait is the part of it in which
	// the job was queued, frozen, or doing work that was then lost.
	Wait, Turnaround time.Duration
	// OnDesktop is set for a job that ended on a desktop.
	OnDesktop bool
}

// BoundedSlowdown returns turnaround over run time, and at least 1. A run under
// ten seconds counts as ten.
func (o *Outcome) BoundedSlowdown() float64 {
	return max(1, o.Turnaround.Seconds()/max(o.Run, slowdownBound).Seconds())
}

// Result is one simulation.
type Result struct {
	Batch *Batch
	// Outcomes are in order of submission.
	Outcomes []Outcome
	Borrowed Borrowed
}

// inFileOrder returns the outcomes in the order of the log's rows.
func (r *Result) inFileOrder() []*Outcome {
	rows := make([]*Outcome, len(r.Batch.Log.Jobs))
	for i, t := range r.Batch.tasks {
		rows[t.row] = &r.Outcomes[i]
	}
	return slices.DeleteFunc(rows, func(o *Outcome) bool { return o == nil })
}

// WriteWaits writes each job's wait as CSV, in the order of the log's rows.
func (r *Result) WriteWaits(w io.Writer) error {
	// The writer keeps its first error.
	out := bufio.NewWriter(w)
	fmt.Fprintln(out, "job,wait_s")
	for _, o := range r.inFileOrder() {
		fmt.Fprintf(out, "%d,%d\n", o.Job.Number, o.Wait/time.Second)
	}
	return out.Flush()
}

// Span returns the time from the first submission until the cluster has nothing
// more to do. A guest that ends later does not count against its utilisation.
func (r *Result) Span() time.Duration {
	var span time.Duration
	for i := range r.Outcomes {
		o := &r.Outcomes[i]
		end := o.Submit + o.Turnaround
		if o.OnDesktop {
			end = o.Submit
		}
		span = max(span, end-r.Outcomes[0].Submit)
	}
	return span
}

// Summary describes the outcomes of some jobs. Times are in seconds, and with
// no jobs all is zero.
type Summary struct {
	Jobs           int     `json:"jobs"`
	MeanWait       float64 `json:"mean_wait_s"`
	MedianWait     float64 `json:"median_wait_s"`
	P95Wait        float64 `json:"p95_wait_s"`
	MaxWait        float64 `json:"max_wait_s"`
	MeanTurnaround float64 `json:"mean_turnaround_s"`
	MeanSlowdown   float64 `json:"mean_bounded_slowdown"`
	// ClusterTime is the jobs' processor time on the cluster, and Utilisation
	// its share of all that the cluster had during the result's span.
	ClusterTime float64 `json:"cluster_processor_s"`
	Utilisation float64 `json:"utilisation"`
	// Late is the share of jobs whose turnaround exceeds the deadline.
	Late float64 `json:"deadline_risk"`
}

// Summarise describes all jobs.
func (r *Result) Summarise(deadline time.Duration) Summary {
	return summariseBy(r, deadline, func(*Outcome) bool { return true })[true]
}

// summariseBy describes each group of jobs.
func summariseBy[K comparable](r *Result, deadline time.Duration, group func(*Outcome) K) map[K]Summary {
	groups := map[K]*totals{}
	for i := range r.Outcomes {
		o := &r.Outcomes[i]
		key := group(o)
		t := groups[key]
		if t == nil {
			t = &totals{}
			groups[key] = t
		}
		t.add(o, deadline)
	}
	capacity := float64(r.Batch.Procs) * r.Span().Seconds()
	summaries := make(map[K]Summary, len(groups))
	for key, t := range groups {
		summaries[key] = t.summary(capacity)
	}
	return summaries
}

// totals is a summary whose means are still sums.
type totals struct {
	Summary
	waits []time.Duration
}

func (t *totals) add(o *Outcome, deadline time.Duration) {
	t.waits = append(t.waits, o.Wait)
	t.MeanWait += o.Wait.Seconds()
	t.MeanTurnaround += o.Turnaround.Seconds()
	t.MeanSlowdown += o.BoundedSlowdown()
	if !o.OnDesktop {
		t.ClusterTime += float64(o.Size) * o.Run.Seconds()
	}
	if o.Turnaround > deadline {
		t.Late++
	}
}

func (t *totals) summary(capacity float64) Summary {
	s, n := t.Summary, len(t.waits)
	for _, sum := range []*float64{&s.MeanWait, &s.MeanTurnaround, &s.MeanSlowdown, &s.Late} {
		*sum /= float64(n)
	}
	slices.Sort(t.waits)
	percentile := func(p int) float64 { return t.waits[(n*p+99)/100-1].Seconds() }
	s.Jobs, s.Utilisation = n, s.ClusterTime/capacity
	s.MedianWait, s.P95Wait, s.MaxWait = percentile(50), percentile(95), percentile(100)
	return s
}
