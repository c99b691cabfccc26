package week

import "math"

// tally is a weighted count of hours, and of the busy ones among them.
type tally struct{ busy, seen float64 }

// add multiplies the counts by keep, and then adds to them.
func (t *tally) add(keep, busy, seen float64) {
	// The last term keeps a count that only fades out of the subnormal numbers,
	// on which processors are slow.
	t.busy, t.seen = t.busy*keep+busy+1e-30, t.seen*keep+seen+1e-30
}

// shrunk returns the busy rate, as if weight more hours had the rate prior.
func (t tally) shrunk(prior, weight float64) float64 {
	return (t.busy + weight*prior) / (t.seen + weight)
}

// rateOr returns the busy rate, or unseen if next to nothing was counted.
func (t tally) rateOr(unseen float64) float64 {
	if t.seen < 1e-20 {
		return unseen
	}
	return t.busy / t.seen
}

// The timescales at which habits are forgotten.
const (
	fast = iota
	medium
	slow
	timescales
)

// decay holds what a count keeps of itself at each timescale, each time it is added to.
type decay [timescales]float64

func decayBy(halfLives [timescales]float64, addsPerUnit float64) (f decay) {
	for scale, halfLife := range halfLives {
		f[scale] = math.Exp2(-1 / (halfLife * addsPerUnit))
	}
	return f
}

// multiscale is one tally at every timescale.
type multiscale [timescales]tally

func (p *multiscale) add(keep *decay, busy, seen float64) {
	for scale := range p {
		p[scale].add(keep[scale], busy, seen)
	}
}

// decays is how each part of a habit fades. A count fades only when it is
// added to, so a gap forgets nothing.
type decays struct{ week, weekday, weekend, recent decay }

func newDecays() decays {
	// Habits have their half-lives in weeks, and recent counts in hours.
	weeks := [timescales]float64{1, 4, 20}
	hours := [timescales]float64{3, 24, 96}
	return decays{decayBy(weeks, 1), decayBy(weeks, 5), decayBy(weeks, 2), decayBy(hours, 1)}
}

// habit is when one machine, or the machines of a room, have been in use.
type habit struct {
	week    [weekHours]multiscale
	dayType [2 * dayHours]multiscale
	// all is the sum of week. Fading by the hour would make it sag each weekend.
	all multiscale
	// recent counts the latest busy hours. Its seen holds those that were expected.
	recent multiscale
}

// add counts an hour in which busy of seen machines were used, and returns how
// many were expected to be.
func (b *habit) add(keep *decays, h Hour, busy, seen float64) float64 {
	week, dayType := &b.week[h.ofWeek()], &b.dayType[h.ofDayType()]
	expected := seen * week[medium].shrunk(dayType[medium].shrunk(b.level(medium), 1), 1)
	b.recent.add(&keep.recent, busy, expected)
	before := *week
	week.add(&keep.week, busy, seen)
	for scale := range timescales {
		b.all[scale].add(1, week[scale].busy-before[scale].busy, week[scale].seen-before[scale].seen)
	}
	if h.weekend() {
		dayType.add(&keep.weekend, busy, seen)
	} else {
		dayType.add(&keep.weekday, busy, seen)
	}
	return expected
}

// level returns the busy rate over all hours. With no history it is a fifth.
func (b *habit) level(scale int) float64 { return b.all[scale].shrunk(0.2, 2) }

// logRecentRatio returns the logarithm of recent use over what was expected.
func (b *habit) logRecentRatio(scale int) float64 { return math.Log(b.recent[scale].shrunk(1, 1)) }
