package synth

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
	// minStratum is the least size of a stratum, where stratumRatio allows it.
	minStratum = 4
	// stratumRatio bounds the ratio of two run times in a stratum.
	stratumRatio = 2
	// donorWindow is how far, in a stratum's order of time, a donor is looked for.
	// A donor is a real burst whose jobs are drawn in the place of another.
	donorWindow = 4
)

// burst is jobs of one class that one user submitted in quick succession.
type burst struct {
	// jobs are places in the real log, in order.
	jobs  []int32
	start time.Duration
	// run is the sum of the run times, in seconds.
	run float64
	// stratum is the bursts of about as many jobs and as much run time, in order
	// of time, and place is this one's position among them.
	stratum []*burst
	place   int
}

// findBursts splits a class's jobs, which are in order, into bursts in order of
// start. None runs over the end of one of the log's days.
func (m *Model) findBursts(jobs []int32) []*burst {
	type submitter struct {
		user    int
		request time.Duration
	}
	var bursts []*burst
	open := map[submitter]*burst{}
	for _, i := range jobs {
		job := &m.real.Jobs[i]
		key := submitter{user: job.User}
		if job.User < 0 {
			// With no user to go by, the same request is the best sign of the same person.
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
	stratify(slices.Clone(bursts))
	return bursts
}

// lengthBand is the same for bursts of 1, 2, 3 to 4, 5 to 8 jobs and so on.
func (b *burst) lengthBand() int { return bits.Len(uint(len(b.jobs) - 1)) }

// runBand steps up each time that the run time grows by a factor of √2.
func (b *burst) runBand() int { return int(2 * math.Log2(1+b.run)) }

// stratify groups bursts that can take each other's place, and reorders the
// slice. A band of run time with too few bursts takes in the bands below it, but
// never from so far down that the exchange would thin out a heavy tail.
func stratify(bursts []*burst) {
	slices.SortFunc(bursts, func(a, b *burst) int {
		return cmp.Or(a.lengthBand()-b.lengthBand(), cmp.Compare(b.run, a.run), cmp.Compare(a.jobs[0], b.jobs[0]))
	})
	for len(bursts) > 0 {
		similar := func(i int) bool {
			return i < len(bursts) && bursts[i].lengthBand() == bursts[0].lengthBand() && stratumRatio*(1+bursts[i].run) >= 1+bursts[0].run
		}
		n := 1
		for similar(n) && (n < minStratum || !similar(n+1) || bursts[n].runBand() == bursts[n-1].runBand()) {
			n++
		}
		stratum := bursts[:n:n]
		slices.SortFunc(stratum, func(a, b *burst) int { return cmp.Compare(a.jobs[0], b.jobs[0]) })
		for place, b := range stratum {
			b.stratum, b.place = stratum, place
		}
		bursts = bursts[n:]
	}
}

// donor picks another burst of the stratum, from about the same period, or b
// itself if it is alone. The stratum is a ring, so that all are picked equally often.
func (b *burst) donor(rng *rand.Rand) *burst {
	n := len(b.stratum)
	if n == 1 {
		return b
	}
	step := 1 + rng.IntN(min(donorWindow, n-1))
	if rng.IntN(2) == 0 {
		step = n - step
	}
	return b.stratum[(b.place+step)%n]
}

// Exchangeable returns the share of the real jobs whose burst has a donor. The
// rest come back at about their own time of the week, with new values.
func (m *Model) Exchangeable() float64 {
	jobs := 0
	for i := range m.classes {
		for _, b := range m.classes[i].bursts {
			if len(b.stratum) > 1 {
				jobs += len(b.jobs)
			}
		}
	}
	return float64(jobs) / float64(len(m.real.Jobs))
}
