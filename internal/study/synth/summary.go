package synth

import (
	"maps"
	"math"
	"slices"
	"time"

	"sublet/internal/model/workload"
)

// Frequencies counts how often each value came.
type Frequencies map[float64]int

// Distance returns the Kolmogorov-Smirnov distance between two samples. It is 0
// if both are empty, and 1 if only one is.
func (f Frequencies) Distance(other Frequencies) float64 {
	values := slices.AppendSeq(slices.Collect(maps.Keys(f)), maps.Keys(other))
	slices.Sort(values)
	n, otherN := float64(max(1, f.Total())), float64(max(1, other.Total()))
	below, otherBelow, distance := 0, 0, 0.0
	for _, x := range slices.Compact(values) {
		below, otherBelow = below+f[x], otherBelow+other[x]
		distance = max(distance, math.Abs(float64(below)/n-float64(otherBelow)/otherN))
	}
	return distance
}

// Total returns the size of the sample.
func (f Frequencies) Total() (n int) {
	for _, count := range f {
		n += count
	}
	return n
}

// ranks gives each value's mean rank, less the mean of all ranks.
func (f Frequencies) ranks() map[float64]float64 {
	ranks, below := make(map[float64]float64, len(f)), -float64(f.Total())/2
	for _, x := range slices.Sorted(maps.Keys(f)) {
		ranks[x] = below + float64(f[x])/2
		below += float64(f[x])
	}
	return ranks
}

// mean is a running mean of the values that are known.
type mean struct{ sum, n float64 }

func (m *mean) add(x float64) {
	if x >= 0 {
		m.sum, m.n = m.sum+x, m.n+1
	}
}

func (m mean) value() float64 { return m.sum / max(1, m.n) }

type classSums struct {
	jobs        int
	run, memory mean
}

// Summary describes one log, or all the members of an ensemble together.
type Summary struct {
	// Run is in seconds, and Memory in KB. Daily counts the jobs of each whole day.
	Run, Size, Memory, Daily Frequencies
	// Week counts the jobs of each hour from Monday's first, on the site's clock.
	Week       [7 * 24]int
	Logs, Jobs int

	days    float64
	classes map[Class]*classSums
	// correlations is the sum over the logs.
	correlations float64
	// followers is the jobs that came within burstPause of their user's last,
	// and repeats those with its size and about its run time.
	followers, repeats, users int
}

func newSummary() *Summary {
	return &Summary{Run: Frequencies{}, Size: Frequencies{}, Memory: Frequencies{}, Daily: Frequencies{}, classes: map[Class]*classSums{}}
}

// add counts a log whose jobs are in order, and come in length from first.
func (s *Summary) add(log *workload.Log, first, length time.Duration) {
	s.Logs, s.Jobs, s.days = s.Logs+1, s.Jobs+len(log.Jobs), s.days+inDays(length)
	daily := make([]int, max(1, length/day))
	for i := range log.Jobs {
		job := &log.Jobs[i]
		s.addAttributes(ClassOf(log, job), job)
		if d := int((job.Submit - first) / day); d < len(daily) {
			daily[d]++
		}
		at := log.Start.Add(job.Submit)
		s.Week[(int(at.Weekday())+6)%7*24+at.Hour()]++
	}
	for _, count := range daily {
		s.Daily[float64(count)]++
	}
	s.addUsers(log.Jobs)
	s.correlations += rankCorrelation(log.Jobs)
}

func (s *Summary) addAttributes(class Class, job *workload.Job) {
	sums := s.classes[class]
	if sums == nil {
		sums = &classSums{}
		s.classes[class] = sums
	}
	sums.jobs++
	sums.run.add(job.Run.Seconds())
	sums.memory.add(job.MemoryKB)
	if job.Run >= 0 {
		s.Run[job.Run.Seconds()]++
	}
	if job.Size() > 0 {
		s.Size[float64(job.Size())]++
	}
	if job.MemoryKB >= 0 {
		s.Memory[job.MemoryKB]++
	}
}

func (s *Summary) addUsers(jobs []workload.Job) {
	latest := map[int]*workload.Job{}
	for i := range jobs {
		job := &jobs[i]
		if job.User < 0 {
			continue
		}
		if last := latest[job.User]; last != nil {
			if job.Submit-last.Submit <= burstPause {
				s.followers++
			}
			if job.Size() == last.Size() && job.Run > 0 && (job.Run-last.Run).Abs().Seconds() <= repeatTolerance*job.Run.Seconds() {
				s.repeats++
			}
		}
		latest[job.User] = job
	}
	s.users += len(latest)
}

// rankCorrelation returns Spearman's correlation of run time and size, over the
// jobs that have both. It is 0 if either is constant.
func rankCorrelation(jobs []workload.Job) float64 {
	var pairs [][2]float64
	runs, sizes := Frequencies{}, Frequencies{}
	for i := range jobs {
		if run, size := jobs[i].Run.Seconds(), float64(jobs[i].Size()); run >= 0 && size > 0 {
			pairs = append(pairs, [2]float64{run, size})
			runs[run]++
			sizes[size]++
		}
	}
	runRanks, sizeRanks := runs.ranks(), sizes.ranks()
	var xy, xx, yy float64
	for _, pair := range pairs {
		x, y := runRanks[pair[0]], sizeRanks[pair[1]]
		xy, xx, yy = xy+x*y, xx+x*x, yy+y*y
	}
	if xx == 0 || yy == 0 {
		return 0
	}
	return xy / math.Sqrt(xx*yy)
}
