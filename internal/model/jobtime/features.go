package jobtime

import (
	"math"
	"time"

	"sublet/internal/model/workload"
)

// A feature is a small number that the network looks up. Level 0 means that the
// feature does not apply.
const levels = 64

const day = 24 * time.Hour

// The features of a candidate. score adds them eight at a time.
const (
	featureOrigin       = iota // where it comes from, and how recently
	featureLength              // how long it is
	featureShareOfLimit        // how it stands to the requested time
	featureFromLast            // how it stands to the user's last run
	featureFromCategory        // how it stands to the last run of this category
	featureOutlived            // how many running jobs have outlived it
	featureSupport             // how many other candidates agree

	// The rest compare the job with the past job behind the candidate.
	featureMatch        // which parts of their requests are the same
	featureCategoryRank // its rank within this category, or else how the requested times differ
	featureAge          // how long ago it was submitted
	featureOutcome      // how it ended, and whether that was a surprise
	featurePause        // how the times since the submission before differ
	featureThink        // how the times since the end before differ
	featureSequence     // whether the same came before each
	featureSizes        // how their sizes differ
	featureClock        // how their times of day differ
	candidateFeatures
)

// jobFeatures counts the features of the job itself.
const jobFeatures = 16

// level cuts x to a whole number from 1 to top.
func level(x float64, top int) uint8 { return uint8(1 + min(max(int(x), 0), top-1)) }

// doublings is the level of a count: 0, 1, 2, 3-4, 5-8 and so on.
func doublings(n, top int) uint8 {
	steps := min(n, 1)
	for reach := 1; reach < n; reach *= 2 {
		steps++
	}
	return uint8(min(steps, top-1))
}

// closeness is 0 for the same log time, and rises to 6 for a distant one.
func closeness(d float64) uint8 {
	d = math.Abs(d)
	return bit(d > 0.02) + bit(d > 0.08) + bit(d > 0.25) + bit(d > 0.6) + bit(d > 1.3) + bit(d > 2.6)
}

// offset is closeness with a sign, from 1 to 13.
func offset(d float64) uint8 {
	if d < 0 {
		return 7 - closeness(d)
	}
	return 7 + closeness(d)
}

func bit(b bool) uint8 {
	if b {
		return 1
	}
	return 0
}

// match has a bit for each part of two requests that is the same.
func match(job, past *record) uint8 {
	return 1 + bit(job.applicationID == past.applicationID) + 2*bit(job.size == past.size) + 4*bit(job.limit == past.limit) +
		8*bit(job.queue == past.queue) + 16*bit(job.memoryKB == past.memoryKB)
}

// describe sets the features that every candidate has.
func (g *generator) describe(to *candidate, from origin, rank int) {
	job, t := g.job, &to.features
	if from <= fromOthers {
		rank = int(doublings(rank, 8))
	}
	t[featureOrigin] = 8*uint8(from) + uint8(rank)
	t[featureLength] = level(1.5*to.at, 18)
	if job.limit > 0 {
		t[featureShareOfLimit] = offset(to.at - job.logLimit)
		if below := job.logLimit - to.at; below > 3.6 {
			t[featureShareOfLimit] = 13 + level(below-3.6, 4)
		}
	}
	if job.user.count > 0 {
		t[featureFromLast] = offset(to.at - job.previous)
	}
	if last := job.category.last(); last != nil {
		t[featureFromCategory] = offset(to.at - last.length)
	}
	t[featureOutlived] = 5*outlived(g.elapsedOfCategory, to.at) + outlived(g.elapsed, to.at)
}

// outlived says how many of the running jobs have already run longer than a candidate.
func outlived(elapsed []float64, at float64) uint8 {
	longer := 0
	for _, e := range elapsed {
		longer += int(bit(e > at+0.05))
	}
	return bit(len(elapsed) > 0) + doublings(longer, 4)
}

// compare sets the features of a candidate that comes from a past job.
func (g *generator) compare(to *candidate, past *record) {
	job, t := g.job, &to.features
	t[featureMatch] = match(job, past)
	if past.category == job.category {
		t[featureCategoryRank] = 1 + doublings(g.ofCategory, 6)
	} else if job.limit > 0 && past.limit > 0 {
		t[featureCategoryRank] = 7 + offset(job.logLimit-past.logLimit)
	}
	t[featureAge] = level(logGap(past.submitted, job.submitted)-2, 15)
	t[featureOutcome] = 7*outcome(past) + closeness(past.length-past.predicted)
	t[featurePause] = offset((job.pause - past.pause) / 2)
	t[featureThink] = offset((job.think - past.think) / 2)
	t[featureSequence] = 1 + closeness(job.previous-past.previous) + 7*bit(job.before == past.before) + 14*bit(job.burst == past.burst) + 28*bit(job.burst > 0)
	t[featureSizes] = offset(job.logSize - past.logSize)
	apart := (job.submitted - past.submitted) % day
	t[featureClock] = level(math.Sqrt(min(apart, day-apart).Hours()*4), 7) + 7*bit(job.submitted-past.submitted > day/2)
}

// outcome is how a job ended, from 1 to 8.
func outcome(r *record) uint8 {
	atLimit := r.limit > 0 && r.length > r.logLimit-0.02
	return 1 + bit(r.status == workload.Completed) + 2*bit(r.status == workload.Failed) + 3*bit(r.status == workload.Cancelled) + 4*bit(atLimit)
}

// describeSupport says of each candidate, once they are in order, how much of the
// prior weight stands very near it, and how much fairly near.
func (g *generator) describeSupport() {
	candidates := g.example.candidates
	// sums[i] is the weight of the candidates before the i-th.
	g.sums = resize(g.sums, len(candidates)+1)
	sums := g.sums
	for i := range candidates {
		sums[i+1] = sums[i] + math.Exp(float64(candidates[i].prior))
	}
	for _, reach := range []float64{0.04, 0.35} {
		from, to := 0, 0
		for i := range candidates {
			for candidates[from].at < candidates[i].at-reach {
				from++
			}
			for to < len(candidates) && candidates[to].at <= candidates[i].at+reach {
				to++
			}
			others := (sums[to] - sums[i+1] + sums[i] - sums[from]) / sums[len(candidates)]
			support := &candidates[i].features[featureSupport]
			*support = 6**support + bit(others > 0.005) + bit(others > 0.06) + bit(others > 0.15) + bit(others > 0.3) + bit(others > 0.55)
		}
	}
}

// describeJob returns the features that all of a job's candidates share. Their order
// means nothing.
func (g *generator) describeJob() [jobFeatures]uint8 {
	job, u := g.job, g.job.user
	var lastOutcome, lastMatch, categoryOutcome, categoryAge, limit, latest uint8
	if last := u.last(); last != nil {
		lastOutcome, lastMatch = 7*outcome(last)+closeness(last.length-last.predicted), match(job, last)
	}
	if last := job.category.last(); last != nil {
		categoryOutcome, categoryAge = outcome(last), level(logGap(last.ended, job.submitted), 16)
	}
	if job.limit > 0 {
		limit = level(1.5*job.logLimit, 20)
	}
	if u.latest != nil {
		latest = 1 + bit(u.latest.category == job.category) + 2*bit(u.latest.running) + 4*bit(u.latest.done)
	}
	return [jobFeatures]uint8{
		lastOutcome, lastMatch, categoryOutcome, categoryAge, limit, latest + 9*doublings(job.burst, 5),
		level(job.pause, 15), level(job.think, 15), level(1.45*job.logSize, 14), uint8(job.queue & (levels - 1)),
		level(8*u.recentAccuracy, 8), level(8*job.category.recentAccuracy, 8) + 8*doublings(job.category.count, 7),
		doublings(len(u.unfinished), 6) + 6*doublings(len(g.elapsed), 6), level((job.submitted%day).Hours()/2, 12),
		doublings(job.crashes().streak, 4) + 4*doublings(job.userApp.count, 6), level(1.5*job.previous, 18),
	}
}
