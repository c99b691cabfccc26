package synth

import (
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"time"
)

// A day's plan is drawn again until its work is within workTolerance of the real
// day's, and its jobs within jobsTolerance. After planTries the nearest stands.
// If every first draw stood, the kernels' own variance would make simulated waits up
// to a third too long.
const (
	workTolerance = 0.05
	jobsTolerance = 0.15
	planTries     = 16
)

// segment is all or part of a burst, in the place of another.
type segment struct {
	class *classModel
	// slot says when the segment comes, and donor who submits what.
	slot, donor *burst
	// from and to bound the donor's jobs that are used.
	from, to int
}

// planDay chooses the bursts of one day at the real log's load.
//
// A kernel adds its own variance to that of the data, and a queue's wait grows
// with the variance of its work. So the classes' counts are accepted or rejected
// together: the mix changes, but the day's work stays one that the users offered.
func (s *sampler) planDay(realDay int) (best []segment) {
	slots := make([][]*burst, len(s.classes))
	var realWork, realJobs float64
	for i := range s.classes {
		slots[i] = s.burstsOn(&s.classes[i], realDay)
		for _, slot := range slots[i] {
			realWork, realJobs = realWork+s.work(slot.jobs), realJobs+float64(len(slot.jobs))
		}
	}
	least := math.Inf(1)
	for try := 0; try < planTries && least > 1; try++ {
		var plan []segment
		for i := range s.classes {
			c := &s.classes[i]
			count := c.count.near(s.rng, float64(jobsIn(slots[i])), math.Inf(1))
			plan = s.fill(plan, c, slots[i], int(roundStochastic(s.rng, count)))
		}
		var work, jobs float64
		for _, p := range plan {
			work, jobs = work+s.work(p.donor.jobs[p.from:p.to]), jobs+float64(p.to-p.from)
		}
		distance := max(math.Abs(work-realWork)/max(1, realWork)/workTolerance, math.Abs(jobs-realJobs)/max(1, realJobs)/jobsTolerance)
		if distance < least {
			best, least = plan, distance
		}
	}
	return best
}

// planGaussianDay is the baseline's plan, in which no day depends on another. The
// share is below 1 for a day that is cut short.
func (s *sampler) planGaussianDay(share float64) (plan []segment) {
	for i := range s.classes {
		c := &s.classes[i]
		count := int(roundStochastic(s.rng, share*math.Round(c.count.truncatedGaussian(s.rng))))
		var slots []*burst
		for found := 0; found < count; {
			slot := c.bursts[s.rng.IntN(len(c.bursts))]
			slots, found = append(slots, slot), found+len(slot.jobs)
		}
		plan = s.fill(plan, c, slots, count)
	}
	return plan
}

// fill adds count jobs to a plan, from a donor for each slot. It goes round the
// slots from any one job, so each has the same chance to be dropped or repeated.
func (s *sampler) fill(plan []segment, c *classModel, slots []*burst, count int) []segment {
	if count == 0 {
		return plan
	}
	donors := make([]*burst, len(slots))
	for i, slot := range slots {
		donors[i] = slot.donor(s.rng)
	}
	i, skip := 0, s.rng.IntN(jobsIn(donors))
	for ; skip >= len(donors[i].jobs); i++ {
		skip -= len(donors[i].jobs)
	}
	for ; count > 0; i, skip = (i+1)%len(slots), 0 {
		p := segment{c, slots[i], donors[i], skip, min(len(donors[i].jobs), skip+count)}
		plan, count = append(plan, p), count-(p.to-p.from)
		if skip == 0 {
			donors[i] = slots[i].donor(s.rng)
		}
	}
	return plan
}

func (m *Model) burstsOn(c *classModel, realDay int) []*burst {
	from := func(day int) int {
		return sort.Search(len(c.bursts), func(i int) bool { return m.dayOf(c.bursts[i].start) >= day })
	}
	return c.bursts[from(realDay):from(realDay+1)]
}

func jobsIn(bursts []*burst) (count int) {
	for _, b := range bursts {
		count += len(b.jobs)
	}
	return count
}

// work returns the processor-seconds of some real jobs.
func (m *Model) work(jobs []int32) (total float64) {
	for _, i := range jobs {
		total += m.works[i]
	}
	return total
}

// calendarStream sets the calendars' random numbers apart from the members'.
const calendarStream = 1 << 63

// calendar returns, for each day of a member, the real day that sets its pace.
// That is the same day of the week wherever the log has one.
func (m *Model) calendar(seed uint64, member int, scale Scale) []int {
	rng := rand.New(rand.NewPCG(seed, calendarStream|uint64(member/2)))
	// The log's last day is cut short, so it is a model only for a member's last.
	whole := max(1, m.dayOf(m.first+m.span))
	days := make([]int, (m.length(scale)+day-1)/day)
	var weeks []int
	if scale.Days == 0 {
		// The days after the last whole week keep their place, so that none is lost.
		weeks = append(resampleWeeks(rng, whole/7, member%2), whole/7)
		for d := range days {
			days[d] = weeks[d/7]*7 + d%7
		}
		return days
	}
	for len(weeks)*7 < len(days) {
		weeks = append(weeks, resampleWeeks(rng, (whole+6)/7, member%2)...)
	}
	for d := range days {
		days[d] = weeks[d/7]*7 + d%7
		switch {
		case days[d] < whole:
		case d%7 < whole:
			days[d] = d%7 + 7*rng.IntN((whole-d%7+6)/7)
		default:
			days[d] = rng.IntN(whole)
		}
	}
	return days
}

// resampleWeeks shuffles two copies of a log's weeks, and returns half 0 or 1. So a
// member may have a week twice or not at all, but a pair has each just twice, and
// the ensemble's means do not drift. Weeks stay together in blocks, because a
// backlog can take weeks to build up.
func resampleWeeks(rng *rand.Rand, weeks, half int) []int {
	if weeks == 0 {
		return nil
	}
	block := int(math.Round(math.Cbrt(float64(weeks))))
	var blocks [][]int
	for range 2 {
		ring, from := make([]int, weeks), rng.IntN(weeks)
		for i := range ring {
			ring[i] = (from + i) % weeks
		}
		blocks = slices.AppendSeq(blocks, slices.Chunk(ring, block))
	}
	rng.Shuffle(len(blocks), func(i, j int) { blocks[i], blocks[j] = blocks[j], blocks[i] })
	return slices.Concat(blocks...)[half*weeks:][:weeks]
}

// dayOf counts days of 24 hours from the first real job.
func (m *Model) dayOf(submit time.Duration) int { return int((submit - m.first) / day) }

// zoneOffset is how far the site's clock is ahead of UTC at a submit time.
func (m *Model) zoneOffset(submit time.Duration) time.Duration {
	_, offset := m.real.Start.Add(submit).Zone()
	return time.Duration(offset) * time.Second
}
