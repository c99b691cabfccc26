package week

import (
	"math"

	"sublet/internal/model/regress"
)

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

// multiscale is the busy hours against those seen, at every timescale.
type multiscale [timescales]regress.Tally

func (p *multiscale) add(keep *decay, busy, seen float64) {
	for scale := range p {
		p[scale].Add(keep[scale], busy, seen)
	}
}

// These are the half-lives of habits, in weeks, and those of recent counts, in hours.
var habitWeeks, recentHours = [timescales]float64{1, 4, 20}, [timescales]float64{3, 24, 96}

// These say how each part of a habit fades. A count fades only when it is added to, so
// a gap forgets nothing.
var (
	weekDecay, recentDecay     = decayBy(habitWeeks, 1), decayBy(recentHours, 1)
	weekdayDecay, weekendDecay = decayBy(habitWeeks, 5), decayBy(habitWeeks, 2)
)

// habit is when one machine, or the machines of a room, have been in use.
type habit struct {
	week    [weekHours]multiscale
	dayType [2 * dayHours]multiscale
	// all is the sum of week. Fading by the hour would make it sag each weekend.
	all multiscale
	// recent counts the latest busy hours. Its base holds those that were expected.
	recent multiscale
}

// add counts an hour in which busy of seen machines were used, and returns how
// many were expected to be.
func (b *habit) add(h Hour, busy, seen float64) float64 {
	week, dayType := &b.week[h.ofWeek()], &b.dayType[h.ofDayType()]
	expected := seen * week[medium].Shrunk(dayType[medium].Shrunk(b.level(medium), 1), 1)
	b.recent.add(&recentDecay, busy, expected)
	before := *week
	week.add(&weekDecay, busy, seen)
	for scale := range timescales {
		b.all[scale].Add(1, week[scale].Count-before[scale].Count, week[scale].Base-before[scale].Base)
	}
	if h.weekend() {
		dayType.add(&weekendDecay, busy, seen)
	} else {
		dayType.add(&weekdayDecay, busy, seen)
	}
	return expected
}

// level returns the busy rate over all hours. With no history it is a fifth.
func (b *habit) level(scale int) float64 { return b.all[scale].Shrunk(0.2, 2) }

// logRecentRatio returns the logarithm of recent use over what was expected.
func (b *habit) logRecentRatio(scale int) float64 { return math.Log(b.recent[scale].Shrunk(1, 1)) }
