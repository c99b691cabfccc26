// Package synth draws synthetic workloads that are statistically like a job log, and
// measures how like it they are.
//
// A Model splits the log into classes of job, and each class into users' bursts. Each
// member of an ensemble is a block bootstrap of the log's weeks, in which a similar
// burst takes the place of each real one, and kernels perturb its run times and memory.
package synth

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"sublet/internal/model/workload"
)

const (
	day = 24 * time.Hour
	// longest bounds every time in a member, so that the format's reader takes it.
	longest = 89 * 365 * day
)

// EnsembleSize is the usual number of members, and the paper's.
const EnsembleSize = 10

// The limits on what is drawn.
const (
	// MaxMembers bounds an ensemble.
	MaxMembers = 1000
	// MaxDays bounds the length of a real log, and of a member.
	MaxDays = 18262
	// MinLoad is the least Scale.Load.
	MinLoad = 0.001
	// MaxLoad is the greatest.
	MaxLoad = 100
	// MaxDrawnJobs bounds the jobs that one member is expected to have.
	MaxDrawnJobs = 8_000_000
)

// Method is a way to estimate the density of an attribute.
type Method string

const (
	// FilteredKernel has a few bandwidths, each for a part of the range.
	FilteredKernel Method = "kernel"
	// PlainKernel has one bandwidth.
	PlainKernel Method = "plain-kernel"
	// Gaussian is the baseline: a normal distribution, cut off at zero.
	Gaussian Method = "gaussian"
)

// Scale says how a member differs from the real log. The zero value is as long
// and as busy as that log.
type Scale struct {
	Days int
	// Load multiplies the rate at which jobs come.
	Load float64
}

// Model is what has been learnt from one log. It is safe for concurrent use.
type Model struct {
	method Method
	// real has the jobs whose submit time is known, in that order.
	real         workload.Log
	fingerprints map[fingerprint]bool
	// works has each real job's processor-seconds.
	works []float64
	// overbooked is what findOverbooking says of the real log.
	overbooked map[int]int
	// Undated counts the jobs that were left out for want of a submit time.
	Undated int
	// first is the first submit time, and span the time from it to the last.
	first, span time.Duration
	classes     []classModel
}

// classModel is what has been learnt from one class.
type classModel struct {
	bursts []*burst
	// count is of the jobs in a day, and busiest is the most that a day had.
	count       estimate
	busiest     float64
	run, memory attribute
}

// fingerprint is what makes a drawn job a copy of a real one.
type fingerprint struct {
	submit, run time.Duration
	size        int
}

func fingerprintOf(j *workload.Job) fingerprint {
	return fingerprint{j.Submit, max(workload.Unknown, j.Run), j.Size()}
}

// Fit learns a model from a log, which it neither changes nor keeps.
func Fit(log workload.Log, method Method) (*Model, error) {
	jobs := slices.DeleteFunc(slices.Clone(log.Jobs), func(j workload.Job) bool { return j.Submit < 0 })
	if len(jobs) == 0 {
		return nil, errors.New("no job has a submit time, so there is nothing to learn from")
	}
	sortBySubmit(jobs)
	m := &Model{
		method: method, Undated: len(log.Jobs) - len(jobs), fingerprints: make(map[fingerprint]bool, len(jobs)),
		real:  workload.Log{Start: log.Start, Procs: log.Procs, Interactive: slices.Clone(log.Interactive), Jobs: jobs},
		first: jobs[0].Submit, span: jobs[len(jobs)-1].Submit - jobs[0].Submit,
	}
	if m.span >= MaxDays*day {
		return nil, fmt.Errorf("job %d is submitted %d days after job %d, and the limit is %d; correct or remove one of them",
			jobs[len(jobs)-1].Number, m.span/day, jobs[0].Number, MaxDays)
	}
	m.works, m.overbooked = make([]float64, len(jobs)), m.findOverbooking()
	all, byClass := make([]int32, len(jobs)), map[Class][]int32{}
	for i := range jobs {
		class := ClassOf(&m.real, &jobs[i])
		all[i], byClass[class], m.fingerprints[fingerprintOf(&jobs[i])] = int32(i), append(byClass[class], int32(i)), true
		m.works[i] = max(0, jobs[i].Run.Seconds()) * float64(max(1, jobs[i].Size()))
	}
	runs, memories := m.attributes(all)
	runSupport, memorySupport := fitSupport(runs), fitSupport(memories)
	for _, class := range slices.SortedFunc(maps.Keys(byClass), Class.Compare) {
		m.classes = append(m.classes, m.fitClass(byClass[class], runSupport, memorySupport))
	}
	return m, nil
}

func (m *Model) fitClass(jobs []int32, runSupport, memorySupport support) classModel {
	daily := make([]float64, m.span/day+1)
	for _, i := range jobs {
		daily[m.dayOf(m.real.Jobs[i].Submit)]++
	}
	busiest := slices.Max(daily)
	runs, memories := m.attributes(jobs)
	return classModel{
		bursts: m.findBursts(jobs), busiest: busiest, count: fitEstimate(knownSorted(daily[:max(1, len(daily)-1)]), m.method),
		run: fitAttribute(runs, runSupport, m.method), memory: fitAttribute(memories, memorySupport, m.method),
	}
}

// attributes returns the known run times and memories of some real jobs, sorted.
func (m *Model) attributes(jobs []int32) (runs, memories []float64) {
	runs, memories = make([]float64, len(jobs)), make([]float64, len(jobs))
	for k, i := range jobs {
		runs[k], memories[k] = m.real.Jobs[i].Run.Seconds(), m.real.Jobs[i].MemoryKB
	}
	return knownSorted(runs), knownSorted(memories)
}

// Check reports whether members of this scale can be drawn.
func (m *Model) Check(scale Scale) error {
	load := cmp.Or(scale.Load, 1)
	switch {
	case scale.Days < 0 || scale.Days > MaxDays:
		return fmt.Errorf("the days must be from 1 to %d", MaxDays)
	case !(load >= MinLoad && load <= MaxLoad):
		return fmt.Errorf("the load must be from %v to %v", MinLoad, MaxLoad)
	case m.first+m.length(scale) > longest:
		return fmt.Errorf("a member would end more than %d days after the log's start; ask for fewer days", longest/day)
	}
	jobs := m.ExpectedJobs(scale)
	for i := range m.classes {
		jobs = max(jobs, load*m.classes[i].busiest)
	}
	if jobs > MaxDrawnJobs {
		return fmt.Errorf("a member would have about %.0f jobs, and the limit is %d; ask for fewer days or less load", jobs, MaxDrawnJobs)
	}
	return nil
}

// ExpectedJobs is roughly the mean number of jobs in a member.
func (m *Model) ExpectedJobs(scale Scale) float64 {
	daily := 0.0
	for i := range m.classes {
		count := &m.classes[i].count
		daily += count.mean
		if m.method == Gaussian {
			// Cutting a normal distribution below its mean adds at most this much.
			daily += 0.8 * count.deviation
		}
	}
	return daily * cmp.Or(scale.Load, 1) * inDays(m.length(scale))
}

// inDays gives a length in days. Less than one counts as one, since a rate for a
// day cannot be told from a part of it.
func inDays(length time.Duration) float64 { return max(1, length.Seconds()/day.Seconds()) }

// length returns the time, from the first real job, in which jobs may come.
func (m *Model) length(scale Scale) time.Duration {
	if scale.Days > 0 {
		return time.Duration(scale.Days) * day
	}
	return m.span.Truncate(time.Second) + time.Second
}

// sortBySubmit puts jobs in order of submit time, and otherwise leaves them as
// they were. Jobs are large, so it sorts keys and then moves each job once.
func sortBySubmit(jobs []workload.Job) {
	type key struct {
		submit time.Duration
		from   int
	}
	keys := make([]key, len(jobs))
	for i := range jobs {
		keys[i] = key{jobs[i].Submit, i}
	}
	slices.SortFunc(keys, func(a, b key) int { return cmp.Or(cmp.Compare(a.submit, b.submit), a.from-b.from) })
	for i := range keys {
		held, at := jobs[i], i
		for keys[at].from != i {
			next := keys[at].from
			jobs[at], keys[at].from, at = jobs[next], at, next
		}
		jobs[at], keys[at].from = held, at
	}
}
