package jobtime

import (
	"math"
	"time"
)

// A trait is a small number that the network looks up. Level 0 means that the
// trait does not apply.
const levels = 64

const day = 24 * time.Hour

// The traits of a guess. score adds them eight at a time.
const (
	traitOrigin       = iota // where it comes from, and how recently
	traitLength              // how long it is
	traitShareOfLimit        // how it stands to the requested time
	traitFromLast            // how it stands to the user's last run
	traitFromKind            // how it stands to the last run of this kind
	traitOutlived            // how many running jobs have outlived it
	traitSupport             // how many other guesses agree

	// The rest compare the job with the past job behind the guess.
	traitMatch    // which parts of their requests are the same
	traitKindRank // its rank within this kind, or else how the requested times differ
	traitAge      // how long ago it was submitted
	traitOutcome  // how it ended, and whether that was a surprise
	traitPause    // how the times since the submission before differ
	traitThink    // how the times since the end before differ
	traitSequence // whether the same came before each
	traitSizes    // how their sizes differ
	traitClock    // how their times of day differ
	guessTraits
)

// jobTraits counts the traits of the job itself.
const jobTraits = 16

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

// describe sets the traits that every guess has.
func (g *guesser) describe(to *guess, from origin, rank int) {
	job, t := g.job, &to.traits
	if from <= fromOthers {
		rank = int(doublings(rank, 8))
	}
	t[traitOrigin] = 8*uint8(from) + uint8(rank)
	t[traitLength] = level(1.5*to.at, 18)
	if job.limit > 0 {
		t[traitShareOfLimit] = offset(to.at - job.logLimit)
		if below := job.logLimit - to.at; below > 3.6 {
			t[traitShareOfLimit] = 13 + level(below-3.6, 4)
		}
	}
	if job.user.count > 0 {
		t[traitFromLast] = offset(to.at - job.previous)
	}
	if last := job.kind.last(); last != nil {
		t[traitFromKind] = offset(to.at - last.length)
	}
	t[traitOutlived] = 5*outlived(g.elapsedOfKind, to.at) + outlived(g.elapsed, to.at)
}

// outlived says how many of the running jobs have already run longer than a guess.
func outlived(elapsed []float64, at float64) uint8 {
	longer := 0
	for _, e := range elapsed {
		longer += int(bit(e > at+0.05))
	}
	return bit(len(elapsed) > 0) + doublings(longer, 4)
}

// compare sets the traits of a guess that comes from a past job.
func (g *guesser) compare(to *guess, past *record) {
	job, t := g.job, &to.traits
	t[traitMatch] = match(job, past)
	if past.kind == job.kind {
		t[traitKindRank] = 1 + doublings(g.ofKind, 6)
	} else if job.limit > 0 && past.limit > 0 {
		t[traitKindRank] = 7 + offset(job.logLimit-past.logLimit)
	}
	t[traitAge] = level(logGap(past.submitted, job.submitted)-2, 15)
	t[traitOutcome] = 7*outcome(past) + closeness(past.length-past.predicted)
	t[traitPause] = offset((job.pause - past.pause) / 2)
	t[traitThink] = offset((job.think - past.think) / 2)
	t[traitSequence] = 1 + closeness(job.previous-past.previous) + 7*bit(job.before == past.before) + 14*bit(job.burst == past.burst) + 28*bit(job.burst > 0)
	t[traitSizes] = offset(job.logSize - past.logSize)
	apart := (job.submitted - past.submitted) % day
	t[traitClock] = level(math.Sqrt(min(apart, day-apart).Hours()*4), 7) + 7*bit(job.submitted-past.submitted > day/2)
}

// outcome is how a job ended, from 1 to 8.
func outcome(r *record) uint8 {
	atLimit := r.limit > 0 && r.length > r.logLimit-0.02
	return 1 + bit(r.status == statusCompleted) + 2*bit(r.status == statusFailed) + 3*bit(r.status == statusCancelled) + 4*bit(atLimit)
}

// describeSupport says of each guess, once they are in order, how much of the
// prior weight stands very near it, and how much fairly near.
func (g *guesser) describeSupport() {
	guesses := g.lesson.guesses
	// sums[i] is the weight of the guesses before the i-th.
	g.sums = resize(g.sums, len(guesses)+1)
	sums := g.sums
	for i := range guesses {
		sums[i+1] = sums[i] + math.Exp(float64(guesses[i].prior))
	}
	for _, reach := range []float64{0.04, 0.35} {
		from, to := 0, 0
		for i := range guesses {
			for guesses[from].at < guesses[i].at-reach {
				from++
			}
			for to < len(guesses) && guesses[to].at <= guesses[i].at+reach {
				to++
			}
			others := (sums[to] - sums[i+1] + sums[i] - sums[from]) / sums[len(guesses)]
			support := &guesses[i].traits[traitSupport]
			*support = 6**support + bit(others > 0.005) + bit(others > 0.06) + bit(others > 0.15) + bit(others > 0.3) + bit(others > 0.55)
		}
	}
}

// describeJob returns the traits that all of a job's guesses share. Their order
// means nothing.
func (g *guesser) describeJob() [jobTraits]uint8 {
	job, u := g.job, g.job.user
	var lastOutcome, lastMatch, kindOutcome, kindAge, limit, latest uint8
	if last := u.last(); last != nil {
		lastOutcome, lastMatch = 7*outcome(last)+closeness(last.length-last.predicted), match(job, last)
	}
	if last := job.kind.last(); last != nil {
		kindOutcome, kindAge = outcome(last), level(logGap(last.ended, job.submitted), 16)
	}
	if job.limit > 0 {
		limit = level(1.5*job.logLimit, 20)
	}
	if u.latest != nil {
		latest = 1 + bit(u.latest.kind == job.kind) + 2*bit(u.latest.running) + 4*bit(u.latest.over)
	}
	return [jobTraits]uint8{
		lastOutcome, lastMatch, kindOutcome, kindAge, limit, latest + 9*doublings(job.burst, 5),
		level(job.pause, 15), level(job.think, 15), level(1.45*job.logSize, 14), uint8(job.queue & (levels - 1)),
		level(8*u.form, 8), level(8*job.kind.form, 8) + 8*doublings(job.kind.count, 7),
		doublings(len(u.open), 6) + 6*doublings(len(g.elapsed), 6), level((job.submitted%day).Hours()/2, 12),
		doublings(job.crashes().inARow, 4) + 4*doublings(job.program.count, 6), level(1.5*job.previous, 18),
	}
}
