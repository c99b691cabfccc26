package synth

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"sublet/internal/model/workload"
)

// LargeClass is the least number of real jobs in a class that counts towards an
// ensemble's mean and worst error. If no class is so large, all count.
const LargeClass = 1000

// Comparison sets members beside the real log, one at a time, so that an
// ensemble need not fit in memory.
type Comparison struct {
	Real, Drawn *Summary

	model  *Model
	scale  Scale
	copies int
}

// Compare begins a comparison with members of one scale.
func (m *Model) Compare(scale Scale) *Comparison {
	c := &Comparison{Real: newSummary(), Drawn: newSummary(), model: m, scale: scale}
	c.Real.add(&m.real, m.first, m.length(Scale{}))
	return c
}

// Add counts one member, whose jobs are in order of submit time.
func (c *Comparison) Add(member workload.Log) {
	c.Drawn.add(&member, c.model.first, c.model.length(c.scale))
	for i := range member.Jobs {
		if c.model.fingerprints[fingerprintOf(&member.Jobs[i])] {
			c.copies++
		}
	}
}

// Pair is one figure of the real log, and the same of the ensemble.
type Pair struct {
	Real  float64 `json:"real"`
	Drawn float64 `json:"synthetic"`
}

// Match is a mean, with the paper's error: the difference over the real mean.
type Match struct {
	Pair
	Error float64 `json:"error"`
}

func match(logged, drawn float64) *Match {
	return &Match{Pair{logged, drawn}, math.Abs(drawn-logged) / logged}
}

// ClassFidelity compares the means of one class.
type ClassFidelity struct {
	Class string `json:"class"`
	Jobs  int    `json:"real_jobs"`
	// Daily has its error from the real rate times the load.
	Daily *Match `json:"jobs_per_day"`
	// Run and Memory are nil if the real class has none.
	Run    *Match `json:"mean_run_s"`
	Memory *Match `json:"mean_memory_kb"`
}

// Fidelity says how like the real log an ensemble is.
type Fidelity struct {
	Classes []ClassFidelity `json:"classes"`
	// MeanError and WorstError are over the large classes' matches; see LargeClass.
	MeanError  float64 `json:"mean_error"`
	WorstError float64 `json:"worst_error"`
	// RunDistance and SizeDistance are Kolmogorov-Smirnov distances.
	RunDistance  float64 `json:"ks_run"`
	SizeDistance float64 `json:"ks_size"`
	// WeekDistance is the share of the jobs that would have to move to another
	// hour of the week for the cycles to agree.
	WeekDistance float64 `json:"week_distance"`
	// Correlation is Spearman's, of run time and size, and Users is in one log.
	// For the ensemble both are the mean of the members'.
	Correlation Pair `json:"rank_correlation"`
	Users       Pair `json:"users"`
	// InBursts is the share of jobs that follow their user's last within half an
	// hour, and Repeats the share that have its size and its run time within 10%.
	InBursts Pair `json:"in_bursts"`
	Repeats  Pair `json:"repeats"`
	// Copies is the share of jobs with the submit time, run time and size of a real one.
	Copies float64 `json:"copies"`
}

// Fidelity reports on the members added so far, of which there must be one.
func (c *Comparison) Fidelity() Fidelity {
	both := func(figure func(*Summary) float64) Pair { return Pair{figure(c.Real), figure(c.Drawn)} }
	f := Fidelity{
		RunDistance: c.Real.Run.Distance(c.Drawn.Run), SizeDistance: c.Real.Size.Distance(c.Drawn.Size),
		Correlation: both(func(s *Summary) float64 { return s.correlations / float64(s.Logs) }),
		Users:       both(func(s *Summary) float64 { return float64(s.users) / float64(s.Logs) }),
		InBursts:    both(func(s *Summary) float64 { return float64(s.followers) / float64(s.Jobs) }),
		Repeats:     both(func(s *Summary) float64 { return float64(s.repeats) / float64(s.Jobs) }),
		Copies:      float64(c.copies) / float64(c.Drawn.Jobs),
	}
	for hour := range c.Real.Week {
		share := both(func(s *Summary) float64 { return float64(s.Week[hour]) / float64(s.Jobs) })
		f.WeekDistance += math.Abs(share.Real-share.Drawn) / 2
	}
	for _, class := range slices.SortedFunc(maps.Keys(c.Real.classes), Class.Compare) {
		f.Classes = append(f.Classes, c.compareClass(class))
	}
	f.summariseErrors()
	return f
}

func (c *Comparison) compareClass(class Class) ClassFidelity {
	logged, drawn := c.Real.classes[class], cmp.Or(c.Drawn.classes[class], &classSums{})
	rate := float64(logged.jobs) / c.Real.days
	row := ClassFidelity{Class: class.Name(), Jobs: logged.jobs, Daily: match(rate*cmp.Or(c.scale.Load, 1), float64(drawn.jobs)/c.Drawn.days)}
	row.Daily.Real = rate
	if logged.run.sum > 0 {
		row.Run = match(logged.run.value(), drawn.run.value())
	}
	if logged.memory.sum > 0 {
		row.Memory = match(logged.memory.value(), drawn.memory.value())
	}
	return row
}

func (f *Fidelity) summariseErrors() {
	counted := slices.DeleteFunc(slices.Clone(f.Classes), func(c ClassFidelity) bool { return c.Jobs < LargeClass })
	if len(counted) == 0 {
		counted = f.Classes
	}
	var errors mean
	for _, class := range counted {
		for _, m := range []*Match{class.Daily, class.Run, class.Memory} {
			if m != nil {
				errors.add(m.Error)
				f.WorstError = max(f.WorstError, m.Error)
			}
		}
	}
	f.MeanError = errors.value()
}
