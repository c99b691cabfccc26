package batchsim

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"sublet/internal/model/workload"
	"sublet/internal/study/synth"
)

// MaxProcs bounds a cluster.
const MaxProcs = 1<<31 - 1

// ErrNoJob is returned for a log that holds nothing to simulate.
var ErrNoJob = errors.New("no job can be simulated")

// Study is a question to put to a log: what would this cluster, under this
// policy and with these desktops, do with its jobs?
type Study struct {
	Procs     int
	Policy    Policy
	NoRequest NoRequest
	// Deadline is the turnaround beyond which a job is late.
	Deadline time.Duration
	// Pool is nil for a cluster alone.
	Pool  *Pool
	Power Power
}

// Findings are the answer for one log. Its own figures include the desktops, if
// the study has any.
type Findings struct {
	Policy Policy `json:"policy"`
	Procs  int    `json:"procs"`
	Figures
	Deadline     float64  `json:"deadline_s"`
	SkippedTotal int      `json:"jobs_skipped"`
	Skipped      Skipped  `json:"skipped"`
	Adjusted     Adjusted `json:"adjusted"`
	// Alone and Desktops are nil for a study with no pool.
	Alone    *Figures `json:"cluster_alone,omitempty"`
	Desktops *Gain    `json:"desktops,omitempty"`
}

// Figures describe one simulation, over all jobs and by class.
type Figures struct {
	Summary
	Span    float64        `json:"span_s"`
	Energy  float64        `json:"energy_kwh"`
	Classes []ClassSummary `json:"classes"`
	Result  *Result        `json:"-"`
}

// ClassSummary describes the jobs of one class.
type ClassSummary struct {
	Class string `json:"class"`
	Summary
	class synth.Class
}

// Gain is what desktops did, and what that changed.
type Gain struct {
	// MeanWaitSaved is for each job, and WaitSaved for all together. They are
	// negative if the desktops made things worse.
	MeanWaitSaved float64 `json:"mean_wait_saved_s"`
	WaitSaved     float64 `json:"wait_saved_s"`
	Borrowed
	// Energy is what the desktops used, and ExtraEnergy that less what the
	// cluster was spared.
	Energy      float64 `json:"energy_kwh"`
	ExtraEnergy float64 `json:"extra_energy_kwh"`
}

// Run simulates the log, and once more without the pool if there is one.
func (s Study) Run(log *workload.Log) (*Findings, error) {
	batch := Admit(log, s.Procs, s.NoRequest)
	if batch.Len() == 0 {
		return nil, fmt.Errorf("%w on a cluster of size %d: %s", ErrNoJob, s.Procs, batch.Skipped)
	}
	f := &Findings{
		Policy: s.Policy, Procs: s.Procs, Deadline: s.Deadline.Seconds(),
		SkippedTotal: batch.Skipped.Total(), Skipped: batch.Skipped, Adjusted: batch.Adjusted,
	}
	alone, err := s.figures(batch, nil)
	f.Figures = alone
	if err != nil || s.Pool == nil {
		return f, err
	}
	if f.Figures, err = s.figures(batch, s.Pool); err != nil {
		return nil, err
	}
	saved := alone.MeanWait - f.MeanWait
	f.Alone, f.Desktops = &alone, &Gain{
		MeanWaitSaved: saved, WaitSaved: saved * float64(f.Jobs), Borrowed: f.Result.Borrowed,
		Energy: s.Power.ofDesktops(f.Result.Borrowed), ExtraEnergy: f.Energy - alone.Energy,
	}
	return f, nil
}

func (s Study) figures(batch *Batch, pool *Pool) (Figures, error) {
	result, err := batch.Run(s.Policy, pool)
	if err != nil {
		return Figures{}, err
	}
	f := Figures{Summary: result.Summarise(s.Deadline), Span: result.Span().Seconds(), Result: result}
	f.Energy = s.Power.ofCluster(f.Summary) + s.Power.ofDesktops(result.Borrowed)
	byClass := summariseBy(result, s.Deadline, func(o *Outcome) synth.Class { return synth.ClassOf(batch.Log, o.Job) })
	for _, class := range slices.SortedFunc(maps.Keys(byClass), synth.Class.Compare) {
		f.Classes = append(f.Classes, ClassSummary{class.Name(), byClass[class], class})
	}
	return f, nil
}
