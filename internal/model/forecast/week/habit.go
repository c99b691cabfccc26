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

// The paces at which habits are forgotten.
const (
	fast = iota
	medium
	slow
	paces
)

// fading holds what a count keeps of itself at each pace, each time it is added to.
type fading [paces]float64

func fadeBy(halfLives [paces]float64, addsPerUnit float64) (f fading) {
	for pace, halfLife := range halfLives {
		f[pace] = math.Exp2(-1 / (halfLife * addsPerUnit))
	}
	return f
}

// paced is one tally at every pace.
type paced [paces]tally

func (p *paced) add(keep *fading, busy, seen float64) {
	for pace := range p {
		p[pace].add(keep[pace], busy, seen)
	}
}

// forgetting is how each part of a habit fades. A count fades only when it is
// added to, so a gap forgets nothing.
type forgetting struct{ week, weekday, weekend, surprise fading }

func newForgetting() forgetting {
	// Habits have their half-lives in weeks, and surprises in hours.
	weeks := [paces]float64{1, 4, 20}
	hours := [paces]float64{3, 24, 96}
	return forgetting{fadeBy(weeks, 1), fadeBy(weeks, 5), fadeBy(weeks, 2), fadeBy(hours, 1)}
}

// habit is when one machine, or the machines of a room, have been in use.
type habit struct {
	week    [weekHours]paced
	dayType [2 * dayHours]paced
	// all is the sum of week. Fading by the hour would make it sag each weekend.
	all paced
	// surprise counts recent busy hours against those that were expected, in
	// the place of those seen.
	surprise paced
}

// add counts an hour in which busy of seen machines were used, and returns how
// many were expected to be.
func (b *habit) add(keep *forgetting, h Hour, busy, seen float64) float64 {
	week, dayType := &b.week[h.ofWeek()], &b.dayType[h.ofDayType()]
	expected := seen * week[medium].shrunk(dayType[medium].shrunk(b.level(medium), 1), 1)
	b.surprise.add(&keep.surprise, busy, expected)
	before := *week
	week.add(&keep.week, busy, seen)
	for pace := range paces {
		b.all[pace].add(1, week[pace].busy-before[pace].busy, week[pace].seen-before[pace].seen)
	}
	if h.weekend() {
		dayType.add(&keep.weekend, busy, seen)
	} else {
		dayType.add(&keep.weekday, busy, seen)
	}
	return expected
}

// level returns the busy rate over all hours. With no history it is a fifth.
func (b *habit) level(pace int) float64 { return b.all[pace].shrunk(0.2, 2) }

// surprised returns the logarithm of recent use over what was expected.
func (b *habit) surprised(pace int) float64 { return math.Log(b.surprise[pace].shrunk(1, 1)) }
