package synth

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"sublet/internal/model/workload"
)

const (
	// startWidth is the width of the kernel for the time at which a burst starts.
	startWidth = 20 * time.Minute
	copyShift  = 10 * time.Second
)

// sampler is the state of drawing one member.
type sampler struct {
	*Model
	rng          *rand.Rand
	memberLength time.Duration
	jobs         []workload.Job
}

// Draw returns one member of the seed's ensemble; the first is member 0. Its
// jobs are in order of submit time and numbered from 1, and their waits are
// unknown. It fails only if Check does.
func (m *Model) Draw(seed uint64, member int, scale Scale) (workload.Log, error) {
	if err := m.Check(scale); err != nil {
		return workload.Log{}, err
	}
	s := sampler{
		Model: m, rng: rand.New(rand.NewPCG(seed, uint64(member))), memberLength: m.length(scale),
		jobs: make([]workload.Job, 0, int(1.1*m.ExpectedJobs(scale))),
	}
	calendar := m.calendar(seed, member, scale)
	for load := cmp.Or(scale.Load, 1); load > 0; load-- {
		s.addLayer(calendar, load)
	}
	if len(s.jobs) == 0 {
		// A log with no job is not a valid one.
		c := &m.classes[0]
		s.submit(segment{c, c.bursts[0], c.bursts[0], 0, 1}, m.first)
	}
	s.avoidCopies()
	sortBySubmit(s.jobs)
	renumber(s.jobs)
	return workload.Log{Start: m.real.Start, Procs: m.real.Procs, Interactive: slices.Clone(m.real.Interactive), Jobs: s.jobs}, nil
}

// addLayer adds as many jobs as the real log has in the member's time, or a share
// of them. Layers are alike in their busy days, and otherwise know nothing of
// each other, so more load does make a queue.
func (s *sampler) addLayer(calendar []int, share float64) {
	before, due := len(s.jobs), s.rng.Float64()
	for today, realDay := range calendar {
		var plan []segment
		if s.method == Gaussian {
			left := s.memberLength - time.Duration(today)*day
			plan = s.planGaussianDay(min(1, float64(left)/float64(min(day, s.length(Scale{})))))
		} else {
			plan = s.planDay(realDay)
		}
		for _, p := range plan {
			due += min(1, share)
			if due >= 1 {
				due--
				s.submit(p, s.startOf(p.slot, today))
			}
		}
	}
	if s.Unqueued() {
		s.jobs = s.jobs[:before+len(s.holdUntilFree(s.jobs[before:], calendar))]
	}
}

// startOf draws a time today near the slot's time on the site's clock.
func (s *sampler) startOf(slot *burst, today int) time.Duration {
	start := slot.start + time.Duration(today-s.dayOf(slot.start))*day
	start += s.zoneOffset(slot.start) - s.zoneOffset(start)
	return start + time.Duration(kernelOffset(s.rng, float64(startWidth), math.Inf(1)))
}

// submit adds a new job for each of a segment's, with the same pauses between them.
func (s *sampler) submit(p segment, start time.Duration) {
	var lastRun, lastMemory lastDraw
	for _, i := range p.donor.jobs[p.from:p.to] {
		source := &s.real.Jobs[i]
		run := p.class.run.draw(s.rng, source.Run.Seconds(), source.RequestedTime.Seconds(), &lastRun)
		job := withRun(source, wholeSeconds(run))
		job.MemoryKB = p.class.memory.draw(s.rng, source.MemoryKB, source.RequestedMemoryKB, &lastMemory)
		job.Submit = s.within(start + source.Submit - p.donor.start)
		s.jobs = append(s.jobs, job)
	}
}

// withRun returns a job like a real one, in whole numbers, with another run time.
func withRun(source *workload.Job, run time.Duration) workload.Job {
	job := *source
	job.Run, job.Wait, job.After, job.Think = run, workload.Unknown, workload.Unknown, workload.Unknown
	job.RequestedMemoryKB = math.Ceil(source.RequestedMemoryKB)
	job.CPU = wholeSeconds(source.CPU.Seconds())
	if source.CPU > 0 && source.Run > 0 {
		job.CPU = wholeSeconds(source.CPU.Seconds() * run.Seconds() / source.Run.Seconds())
	}
	if source.RequestedTime > 0 {
		job.RequestedTime = wholeSeconds(math.Ceil(source.RequestedTime.Seconds()))
		if source.Run <= source.RequestedTime {
			// The baseline knows nothing of requests, so they give way to what it drew.
			job.RequestedTime = max(job.RequestedTime, run)
		}
	}
	return job
}

// within wraps a time that falls outside the member round to its other end, at
// the same time of day if it can, and gives it in whole seconds.
func (s *sampler) within(submit time.Duration) time.Duration {
	since := submit - s.first
	if since < 0 || since >= s.memberLength {
		period := cmp.Or(s.memberLength.Truncate(day), s.memberLength)
		since = (since%period + period) % period
	}
	return (s.first + since).Truncate(time.Second)
}

// wholeSeconds rounds a length, and keeps it within the longest log.
func wholeSeconds(seconds float64) time.Duration {
	if seconds < 0 {
		return workload.Unknown
	}
	return time.Duration(math.Round(min(seconds, longest.Seconds()))) * time.Second
}

// avoidCopies moves, by up to copyShift, the rare job that chance has given the
// submit time, run time and size of a real one.
func (s *sampler) avoidCopies() {
	for i := range s.jobs {
		job, step := &s.jobs[i], -time.Second
		if job.Submit < s.first+copyShift {
			step = time.Second
		}
		for moved := time.Duration(0); moved < copyShift && s.fingerprints[fingerprintOf(job)]; moved += time.Second {
			job.Submit += step
		}
	}
}

// renumber numbers jobs, users, groups and applications from 1 as they first
// come, as the format asks. It also hides the numbers that the real log gave them.
func renumber(jobs []workload.Job) {
	users, groups, applications := numbering{}, numbering{}, numbering{}
	for i := range jobs {
		job := &jobs[i]
		job.Number = i + 1
		job.User, job.Group, job.Application = users.of(job.User), groups.of(job.Group), applications.of(job.Application)
	}
}

// numbering gives each name the next number when it first comes.
type numbering map[int]int

func (n numbering) of(name int) int {
	if name < 0 {
		return workload.Unknown
	}
	if n[name] == 0 {
		n[name] = len(n) + 1
	}
	return n[name]
}
