package batchsim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/stat"

	"sublet/internal/study/synth"
)

const (
	// maxWorkers bounds the members that are in memory at once.
	maxWorkers = 8
	// maxJobsAtOnce bounds their jobs, unless the log itself has more.
	maxJobsAtOnce = 2_000_000
)

// Spread is how one figure varies among an ensemble's members. Its percentiles
// are by nearest rank, so with under 20 members they are the extremes.
type Spread struct {
	Mean      float64 `json:"mean"`
	Deviation float64 `json:"deviation"`
	Low       float64 `json:"p5"`
	High      float64 `json:"p95"`
	// Values are the members' own, in order.
	Values []float64 `json:"values"`
}

func spreadOf[T any](members []T, figure func(T) float64) Spread {
	s := Spread{Values: make([]float64, len(members))}
	for i, member := range members {
		s.Values[i] = figure(member)
	}
	sorted := slices.Sorted(slices.Values(s.Values))
	s.Low, s.High = stat.Quantile(0.05, stat.Empirical, sorted, nil), stat.Quantile(0.95, stat.Empirical, sorted, nil)
	s.Mean = sorted[0]
	if len(sorted) > 1 {
		s.Mean, s.Deviation = stat.MeanStdDev(sorted, nil)
	}
	return s
}

// Holds reports whether a value lies in the range from 5 to 95%.
func (s Spread) Holds(value float64) bool { return s.Low <= value && value <= s.High }

// Spreads are the spreads of a Summary's main figures.
type Spreads struct {
	Jobs           Spread `json:"jobs"`
	MeanWait       Spread `json:"mean_wait_s"`
	MeanTurnaround Spread `json:"mean_turnaround_s"`
	MeanSlowdown   Spread `json:"mean_bounded_slowdown"`
	Utilisation    Spread `json:"utilisation"`
	Late           Spread `json:"deadline_risk"`
}

func spreadsOf[T any](members []T, summary func(T) Summary) Spreads {
	return Spreads{
		Jobs:           spreadOf(members, func(m T) float64 { return float64(summary(m).Jobs) }),
		MeanWait:       spreadOf(members, func(m T) float64 { return summary(m).MeanWait }),
		MeanTurnaround: spreadOf(members, func(m T) float64 { return summary(m).MeanTurnaround }),
		MeanSlowdown:   spreadOf(members, func(m T) float64 { return summary(m).MeanSlowdown }),
		Utilisation:    spreadOf(members, func(m T) float64 { return summary(m).Utilisation }),
		Late:           spreadOf(members, func(m T) float64 { return summary(m).Late }),
	}
}

// ClassSpreads are over the members that have a job of the class.
type ClassSpreads struct {
	Class string `json:"class"`
	Spreads
}

// GainSpreads are the spreads of a Gain's main figures. Each member is compared
// with itself on the cluster alone.
type GainSpreads struct {
	MeanWaitSaved Spread `json:"mean_wait_saved_s"`
	LostTime      Spread `json:"lost_core_s"`
	Disturbed     Spread `json:"disturbed_returns"`
	Energy        Spread `json:"energy_kwh"`
}

// Ensemble is a study's answer over many workloads that are like one log.
type Ensemble struct {
	// Members counts those with a job that can be simulated, and Empty the rest.
	Members int     `json:"members"`
	Empty   int     `json:"empty_members"`
	Seed    uint64  `json:"seed"`
	Load    float64 `json:"load"`
	Spreads
	Skipped Spread `json:"jobs_skipped"`
	// HoldsReal says whether the log's own mean wait lies in the members' range.
	HoldsReal bool           `json:"real_wait_in_range"`
	Classes   []ClassSpreads `json:"classes"`
	// Alone and Desktops are nil for a study with no pool.
	Alone    *Spreads     `json:"cluster_alone,omitempty"`
	Desktops *GainSpreads `json:"desktops,omitempty"`
}

// Draws says which workloads make an ensemble.
type Draws struct {
	Members int
	Seed    uint64
	// Load multiplies the rate at which jobs come.
	Load float64
	// Progress, if set, is told how many members are done, from any goroutine.
	Progress func(done, total int64)
}

// RunEnsemble puts the study to workloads drawn from the log that gave the
// findings. The answer does not depend on the number of cores.
func (s Study) RunEnsemble(actual *Findings, draws Draws) (*Ensemble, error) {
	model, err := synth.Fit(*actual.Result.Batch.Log, synth.FilteredKernel)
	if err != nil {
		return nil, err
	}
	jobs := model.ExpectedJobs(synth.Scale{Load: draws.Load})
	if jobs > max(maxJobsAtOnce, model.ExpectedJobs(synth.Scale{})) {
		return nil, fmt.Errorf("a member would have about %.0f jobs, and the limit is %d; ask for less load, or use a shorter log", jobs, maxJobsAtOnce)
	}
	members, err := s.runMembers(model, draws, min(maxWorkers, runtime.GOMAXPROCS(0), max(1, int(maxJobsAtOnce/max(1, jobs)))))
	if err != nil {
		return nil, err
	}
	if members = slices.DeleteFunc(members, func(f *Findings) bool { return f == nil }); len(members) == 0 {
		return nil, errors.New("no member of the ensemble has a job that can be simulated; use a longer log or more load")
	}
	e := &Ensemble{
		Members: len(members), Empty: draws.Members - len(members), Seed: draws.Seed, Load: draws.Load,
		Spreads: spreadsOf(members, func(f *Findings) Summary { return f.Summary }),
		Skipped: spreadOf(members, func(f *Findings) float64 { return float64(f.SkippedTotal) }),
		Classes: classSpreads(members),
	}
	e.HoldsReal = e.MeanWait.Holds(actual.MeanWait)
	if s.Pool != nil {
		e.Alone = new(spreadsOf(members, func(f *Findings) Summary { return f.Alone.Summary }))
		e.Desktops = &GainSpreads{
			MeanWaitSaved: spreadOf(members, func(f *Findings) float64 { return f.Desktops.MeanWaitSaved }),
			LostTime:      spreadOf(members, func(f *Findings) float64 { return f.Desktops.LostTime }),
			Disturbed:     spreadOf(members, func(f *Findings) float64 { return float64(f.Desktops.Disturbed) }),
			Energy:        spreadOf(members, func(f *Findings) float64 { return f.Desktops.Energy }),
		}
	}
	return e, nil
}

// runMembers returns each member's findings, or nil for one with no job to run.
func (s Study) runMembers(model *synth.Model, draws Draws, atOnce int) ([]*Findings, error) {
	var done atomic.Int64
	members, failures := make([]*Findings, draws.Members), make([]error, draws.Members)
	workers, failed := errgroup.WithContext(context.Background())
	workers.SetLimit(atOnce)
	for i := 0; i < draws.Members && failed.Err() == nil; i++ {
		workers.Go(func() error {
			members[i], failures[i] = s.runMember(model, draws, i)
			if draws.Progress != nil {
				draws.Progress(done.Add(1), int64(draws.Members))
			}
			return failures[i]
		})
	}
	// The failure to report is the lowest member's, which need not be the first in time.
	_ = workers.Wait()
	if i := slices.IndexFunc(failures, func(err error) bool { return err != nil }); i >= 0 {
		return nil, fmt.Errorf("member %d of the ensemble: %w", i+1, failures[i])
	}
	return members, nil
}

func (s Study) runMember(model *synth.Model, draws Draws, member int) (*Findings, error) {
	log, err := model.Draw(draws.Seed, member, synth.Scale{Load: draws.Load})
	if err != nil {
		return nil, err
	}
	f, err := s.Run(&log)
	if errors.Is(err, ErrNoJob) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	// Without its results, a member's jobs can be freed.
	f.Result = nil
	if f.Alone != nil {
		f.Alone.Result = nil
	}
	return f, nil
}

func classSpreads(members []*Findings) []ClassSpreads {
	byClass := map[synth.Class][]Summary{}
	for _, member := range members {
		for _, c := range member.Classes {
			byClass[c.class] = append(byClass[c.class], c.Summary)
		}
	}
	var all []ClassSpreads
	for _, class := range slices.SortedFunc(maps.Keys(byClass), synth.Class.Compare) {
		all = append(all, ClassSpreads{class.Name(), spreadsOf(byClass[class], func(s Summary) Summary { return s })})
	}
	return all
}
