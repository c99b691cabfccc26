package workload

import (
	"math"
	"sort"
)

// A day's plan is drawn again until its work is within workTolerance of the real
// day's, and its jobs within jobsTolerance. After planTries the nearest stands.
const (
	workTolerance = 0.05
	jobsTolerance = 0.15
	planTries     = 16
)

// piece is all or part of a burst, in the place of another.
type piece struct {
	class *classModel
	// slot says when the piece comes, and standIn who submits what.
	slot, standIn *burst
	// from and to bound the stand-in's jobs that are used.
	from, to int
}

// planDay chooses the bursts of one day at the real log's load.
//
// A kernel adds its own variance to that of the data, and a queue's wait grows
// with the variance of its work. So the classes' counts are accepted or rejected
// together: the mix changes, but the day's work stays one that the users offered.
func (d *drawing) planDay(realDay int) (best []piece) {
	slots := make([][]*burst, len(d.classes))
	var realWork, realJobs float64
	for i := range d.classes {
		slots[i] = d.burstsOn(&d.classes[i], realDay)
		for _, slot := range slots[i] {
			realWork, realJobs = realWork+d.work(slot.jobs), realJobs+float64(len(slot.jobs))
		}
	}
	least := math.Inf(1)
	for try := 0; try < planTries && least > 1; try++ {
		var plan []piece
		for i := range d.classes {
			c := &d.classes[i]
			count := c.count.near(d.rng, float64(jobsIn(slots[i])), math.Inf(1))
			plan = d.fill(plan, c, slots[i], int(roundFairly(d.rng, count)))
		}
		var work, jobs float64
		for _, p := range plan {
			work, jobs = work+d.work(p.standIn.jobs[p.from:p.to]), jobs+float64(p.to-p.from)
		}
		miss := max(math.Abs(work-realWork)/max(1, realWork)/workTolerance, math.Abs(jobs-realJobs)/max(1, realJobs)/jobsTolerance)
		if miss < least {
			best, least = plan, miss
		}
	}
	return best
}

// planGaussianDay is the baseline's plan, in which no day depends on another. The
// share is below 1 for a day that is cut short.
func (d *drawing) planGaussianDay(share float64) (plan []piece) {
	for i := range d.classes {
		c := &d.classes[i]
		count := int(roundFairly(d.rng, share*math.Round(c.count.truncatedGaussian(d.rng))))
		var slots []*burst
		for found := 0; found < count; {
			slot := c.bursts[d.rng.IntN(len(c.bursts))]
			slots, found = append(slots, slot), found+len(slot.jobs)
		}
		plan = d.fill(plan, c, slots, count)
	}
	return plan
}

// fill adds count jobs to a plan, from a stand-in for each slot. It goes round the
// slots from any one job, so each has the same chance to be dropped or repeated.
func (d *drawing) fill(plan []piece, c *classModel, slots []*burst, count int) []piece {
	if count == 0 {
		return plan
	}
	standIns := make([]*burst, len(slots))
	for i, slot := range slots {
		standIns[i] = slot.standIn(d.rng)
	}
	i, skip := 0, d.rng.IntN(jobsIn(standIns))
	for ; skip >= len(standIns[i].jobs); i++ {
		skip -= len(standIns[i].jobs)
	}
	for ; count > 0; i, skip = (i+1)%len(slots), 0 {
		p := piece{c, slots[i], standIns[i], skip, min(len(standIns[i].jobs), skip+count)}
		plan, count = append(plan, p), count-(p.to-p.from)
		if skip == 0 {
			standIns[i] = slots[i].standIn(d.rng)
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
