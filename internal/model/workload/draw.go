package workload

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// startWidth is the width of the kernel for the time at which a burst starts.
	startWidth = 20 * time.Minute
	copyShift  = 10 * time.Second
)

// drawing is one member in the making.
type drawing struct {
	*Model
	rng          *rand.Rand
	memberLength time.Duration
	jobs         []Job
}

// Draw returns one member of the seed's ensemble; the first is member 0. Its
// jobs are in order of submit time and numbered from 1, and their waits are
// unknown. It fails only if Check does.
func (m *Model) Draw(seed uint64, member int, scale Scale) (Log, error) {
	if err := m.Check(scale); err != nil {
		return Log{}, err
	}
	d := drawing{
		Model: m, rng: rand.New(rand.NewPCG(seed, uint64(member))), memberLength: m.length(scale),
		jobs: make([]Job, 0, int(1.1*m.ExpectedJobs(scale))),
	}
	calendar := m.calendar(seed, member, scale)
	for load := cmp.Or(scale.Load, 1); load > 0; load-- {
		d.addLayer(calendar, load)
	}
	if len(d.jobs) == 0 {
		// A log with no job is not a valid one.
		c := &m.classes[0]
		d.submit(piece{c, c.bursts[0], c.bursts[0], 0, 1}, m.first)
	}
	d.avoidCopies()
	sortBySubmit(d.jobs)
	renumber(d.jobs)
	return Log{Start: m.real.Start, Procs: m.real.Procs, Interactive: slices.Clone(m.real.Interactive), Jobs: d.jobs}, nil
}

// addLayer adds as many jobs as the real log has in the member's time, or a share
// of them. Layers are alike in their busy days, and otherwise know nothing of
// each other, so more load does make a queue.
func (d *drawing) addLayer(calendar []int, share float64) {
	before, due := len(d.jobs), d.rng.Float64()
	for today, realDay := range calendar {
		var plan []piece
		if d.method == Gaussian {
			left := d.memberLength - time.Duration(today)*day
			plan = d.planGaussianDay(min(1, float64(left)/float64(min(day, d.length(Scale{})))))
		} else {
			plan = d.planDay(realDay)
		}
		for _, p := range plan {
			if due += min(1, share); due >= 1 {
				due--
				d.submit(p, d.startOf(p.slot, today))
			}
		}
	}
	if d.Unqueued() {
		d.jobs = d.jobs[:before+len(d.holdForRoom(d.jobs[before:], calendar))]
	}
}

// startOf draws a time today near the slot's time on the site's clock.
func (d *drawing) startOf(slot *burst, today int) time.Duration {
	start := slot.start + time.Duration(today-d.dayOf(slot.start))*day
	start += d.real.clockShift(slot.start) - d.real.clockShift(start)
	return start + time.Duration(kernelOffset(d.rng, float64(startWidth), math.Inf(1)))
}

// submit adds a new job for each of a piece's, with the same pauses between them.
func (d *drawing) submit(p piece, start time.Duration) {
	var lastRun, lastMemory echo
	for _, i := range p.standIn.jobs[p.from:p.to] {
		source := &d.real.Jobs[i]
		run := p.class.run.draw(d.rng, source.Run.Seconds(), source.RequestedTime.Seconds(), &lastRun)
		job := withRun(source, wholeSeconds(run))
		job.MemoryKB = p.class.memory.draw(d.rng, source.MemoryKB, source.RequestedMemoryKB, &lastMemory)
		job.Submit = d.within(start + source.Submit - p.standIn.start)
		d.jobs = append(d.jobs, job)
	}
}

// withRun returns a job like a real one, in whole numbers, with another run time.
func withRun(source *Job, run time.Duration) Job {
	job := *source
	job.Run, job.Wait, job.After, job.Think = run, Unknown, Unknown, Unknown
	job.RequestedMemoryKB = math.Ceil(source.RequestedMemoryKB)
	if job.CPU = wholeSeconds(source.CPU.Seconds()); source.CPU > 0 && source.Run > 0 {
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
func (d *drawing) within(submit time.Duration) time.Duration {
	since := submit - d.first
	if since < 0 || since >= d.memberLength {
		period := cmp.Or(d.memberLength.Truncate(day), d.memberLength)
		since = (since%period + period) % period
	}
	return (d.first + since).Truncate(time.Second)
}

// wholeSeconds rounds a length, and keeps it within the longest log.
func wholeSeconds(seconds float64) time.Duration {
	if seconds < 0 {
		return Unknown
	}
	return time.Duration(math.Round(min(seconds, longest.Seconds()))) * time.Second
}

// avoidCopies moves, by up to copyShift, the rare job that chance has given the
// submit time, run time and size of a real one.
func (d *drawing) avoidCopies() {
	for i := range d.jobs {
		job, step := &d.jobs[i], -time.Second
		if job.Submit < d.first+copyShift {
			step = time.Second
		}
		for moved := time.Duration(0); moved < copyShift && d.prints[printOf(job)]; moved += time.Second {
			job.Submit += step
		}
	}
}

// renumber numbers jobs, users, groups and applications from 1 as they first
// come, as the format asks. It also hides the numbers that the real log gave them.
func renumber(jobs []Job) {
	users, groups, applications := aliases{}, aliases{}, aliases{}
	for i := range jobs {
		job := &jobs[i]
		job.Number = i + 1
		job.User, job.Group, job.Application = users.of(job.User), groups.of(job.Group), applications.of(job.Application)
	}
}

type aliases map[int]int

func (a aliases) of(name int) int {
	if name < 0 {
		return Unknown
	}
	if a[name] == 0 {
		a[name] = len(a) + 1
	}
	return a[name]
}
