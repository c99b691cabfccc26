package workload

import (
	"cmp"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// A burst ends after a pause of burstPause, or when it has lasted burstLength.
	burstPause  = 30 * time.Minute
	burstLength = 2 * time.Hour
	// kinLeast is the least size of a family, where kinRatio allows it.
	kinLeast = 4
	// kinRatio bounds the ratio of two run times in a family.
	kinRatio = 2
	// kinWindow is how far, in a family's order of time, a stand-in is looked for.
	kinWindow = 4
)

// burst is jobs of one class that one user submitted in quick succession.
type burst struct {
	// jobs are places in the real log, in order.
	jobs  []int32
	start time.Duration
	// run is the sum of the run times, in seconds.
	run float64
	// family is the bursts of about as many jobs and as much run time, in order
	// of time, and place is this one's position among them.
	family []*burst
	place  int
}

// findBursts splits a class's jobs, which are in order, into bursts in order of
// start. None runs over the end of one of the log's days.
func (m *Model) findBursts(jobs []int32) []*burst {
	type owner struct {
		user    int
		request time.Duration
	}
	var bursts []*burst
	open := map[owner]*burst{}
	for _, i := range jobs {
		job := &m.real.Jobs[i]
		key := owner{user: job.User}
		if job.User < 0 {
			// With no user to go by, the same request is the best sign of the same hand.
			key.request = job.RequestedTime
		}
		b := open[key]
		if b == nil || job.Submit-m.real.Jobs[b.jobs[len(b.jobs)-1]].Submit > burstPause ||
			job.Submit-b.start > burstLength || m.dayOf(job.Submit) != m.dayOf(b.start) {
			b = &burst{start: job.Submit}
			open[key], bursts = b, append(bursts, b)
		}
		b.jobs, b.run = append(b.jobs, i), b.run+max(0, job.Run.Seconds())
	}
	formFamilies(slices.Clone(bursts))
	return bursts
}

// lengthBand is the same for bursts of 1, 2, 3 to 4, 5 to 8 jobs and so on.
func (b *burst) lengthBand() int { return bits.Len(uint(len(b.jobs) - 1)) }

// runBand steps up each time that the run time grows by a factor of √2.
func (b *burst) runBand() int { return int(2 * math.Log2(1+b.run)) }

// formFamilies groups bursts that can stand in for each other, and reorders the
// slice. A band of run time with too few bursts takes in the bands below it, but
// never from so far down that the exchange would thin out a heavy tail.
func formFamilies(bursts []*burst) {
	slices.SortFunc(bursts, func(a, b *burst) int {
		return cmp.Or(a.lengthBand()-b.lengthBand(), cmp.Compare(b.run, a.run), cmp.Compare(a.jobs[0], b.jobs[0]))
	})
	for len(bursts) > 0 {
		akin := func(i int) bool {
			return i < len(bursts) && bursts[i].lengthBand() == bursts[0].lengthBand() && kinRatio*(1+bursts[i].run) >= 1+bursts[0].run
		}
		n := 1
		for akin(n) && (n < kinLeast || !akin(n+1) || bursts[n].runBand() == bursts[n-1].runBand()) {
			n++
		}
		family := bursts[:n:n]
		slices.SortFunc(family, func(a, b *burst) int { return cmp.Compare(a.jobs[0], b.jobs[0]) })
		for place, b := range family {
			b.family, b.place = family, place
		}
		bursts = bursts[n:]
	}
}

// standIn picks another burst of the family, from about the same period, or b
// itself if it has no kin. The family is a ring, so that all are picked equally often.
func (b *burst) standIn(rng *rand.Rand) *burst {
	n := len(b.family)
	if n == 1 {
		return b
	}
	step := 1 + rng.IntN(min(kinWindow, n-1))
	if rng.IntN(2) == 0 {
		step = n - step
	}
	return b.family[(b.place+step)%n]
}

// Exchangeable returns the share of the real jobs whose burst has a stand-in. The
// rest come back at about their own time of the week, with new values.
func (m *Model) Exchangeable() float64 {
	jobs := 0
	for i := range m.classes {
		for _, b := range m.classes[i].bursts {
			if len(b.family) > 1 {
				jobs += len(b.jobs)
			}
		}
	}
	return float64(jobs) / float64(len(m.real.Jobs))
}
