// Package cpuload describes the load on a machine: its samples over time, a forecast
// of it, the part of it that slows a job, and runs of a job that were timed under it.
package cpuload

import (
	"slices"
	"sort"
	"time"
)

// Machine is a machine as one job finds it.
type Machine struct {
	Name string
	// Load counts the other tasks that want a core.
	Load float64
	// Cores is at least 1. Own counts the job's processes on the machine.
	Cores, Own int
}

// Excess is the load that slows the job: the tasks beyond the free cores, for
// each core. With one core and one process it is the load itself.
func (m Machine) Excess() float64 {
	return max(0, m.Load-float64(m.Cores-m.Own)) / float64(m.Cores)
}

// Run is one recorded run of a job.
type Run struct {
	// Load is the worst among the job's machines.
	Load, Seconds float64
	// Ratio is the highest among its processes of the time spent communicating
	// over the time spent computing.
	Ratio float64
	// Processes is zero if unknown.
	Processes int
}

// Sample is a machine's load at one moment, in any unit.
type Sample struct {
	Time time.Time
	Load float64
}

// Series is one machine's samples, ready for means over any span.
type Series struct {
	// Samples are in order of time, and must not be changed.
	Samples []Sample
	// sums[i] is the total of the first i loads.
	sums []float64
}

// NewSeries sorts the samples in place, and keeps the first of any at one time.
func NewSeries(samples []Sample) Series {
	slices.SortStableFunc(samples, func(a, b Sample) int { return a.Time.Compare(b.Time) })
	samples = slices.CompactFunc(samples, func(a, b Sample) bool { return a.Time.Equal(b.Time) })
	sums := make([]float64, len(samples)+1)
	for i, sample := range samples {
		sums[i+1] = sums[i] + sample.Load
	}
	return Series{samples, sums}
}

// Until returns the series as it was known at t.
func (s Series) Until(t time.Time) Series {
	n := s.countUntil(t)
	return Series{s.Samples[:n], s.sums[:n+1]}
}

// Last returns the newest sample, if there is any.
func (s Series) Last() (Sample, bool) {
	if len(s.Samples) == 0 {
		return Sample{}, false
	}
	return s.Samples[len(s.Samples)-1], true
}

func (s Series) countUntil(t time.Time) int {
	return sort.Search(len(s.Samples), func(i int) bool { return s.Samples[i].Time.After(t) })
}

// Mean averages the samples after start, up to and including length later. It
// reports false if there are none.
func (s Series) Mean(start time.Time, length time.Duration) (mean float64, known bool) {
	from, to := s.countUntil(start), s.countUntil(start.Add(length))
	if from >= to {
		return 0, false
	}
	return (s.sums[to] - s.sums[from]) / float64(to-from), true
}
