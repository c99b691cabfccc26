package week

import (
	"math"
	"time"

	"sublet/internal/model/regress"
	"sublet/internal/model/timeline"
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

// machineState is what is known of a machine at the time of a forecast, whatever
// hour is to be forecast.
type machineState struct {
	at time.Time
	*machineHabit
	// idle is the hours since the last presence.
	idle float64
	// weekend is 1 from Saturday morning to Monday morning, when an absence
	// says little about the week to come.
	weekend float64
	// The rest are logarithms. A trend is the level at one timescale over that at the
	// next, and share is the machine's level over its room's.
	ownRecent, roomRecent [timescales]float64
	ownTrend, roomTrend   [slow]float64
	missedLog, share      float64
}

func (b *blend) machineState(machine int, at time.Time) machineState {
	d := &b.machines[machine]
	past := b.trace[machine].Presences.Touching(timeline.Span{End: at})
	o := machineState{at: at, machineHabit: d, idle: max(0, at.Sub(past[len(past)-1].End).Hours())}
	o.weekend = regress.Indicator((HourAt(at, b.zone) - 9).weekend())
	if o.idle >= 1 {
		o.missedLog = math.Log1p(d.missed)
	}
	for scale := range timescales {
		o.ownRecent[scale], o.roomRecent[scale] = d.logRecentRatio(scale), d.room.logRecentRatio(scale)
	}
	for scale := range slow {
		o.ownTrend[scale] = logit(d.level(scale)) - logit(d.level(scale+1))
		o.roomTrend[scale] = logit(d.room.level(scale)) - logit(d.room.level(scale+1))
	}
	o.share = logit(d.level(medium)) - logit(d.room.level(medium))
	return o
}

// rates are the log-odds of use in an hour, by type of day and by day of the
// week, at each timescale.
type rates struct{ dayType, week [timescales]float64 }

// rates shrinks each of a room's rates toward a broader one, and each of the
// machine's toward what its room suggests, which weighs as much as four days.
func (o *machineState) rates(h Hour) (own, room rates) {
	roomDay := o.room.level(slow)
	for scale := slow; scale >= fast; scale-- {
		roomDay = o.room.dayType[h.ofDayType()][scale].Shrunk(roomDay, 1)
		roomWeek := o.room.week[h.ofWeek()][scale].Shrunk(roomDay, 4)
		ownDay := o.dayType[h.ofDayType()][scale].Shrunk(scaleOdds(roomDay, o.level(scale), o.room.level(scale)), 4)
		ownWeek := o.week[h.ofWeek()][scale].Shrunk(scaleOdds(ownDay, roomWeek, roomDay), 4)
		room.dayType[scale], room.week[scale] = logit(roomDay), logit(roomWeek)
		own.dayType[scale], own.week[scale] = logit(ownDay), logit(ownWeek)
	}
	return own, room
}

// scaleOdds multiplies the odds of p by those of a over those of b.
func scaleOdds(p, a, b float64) float64 {
	const margin = 1e-3
	yes, no := p*(a+margin)*(1-b+margin), (1-p)*(1-a+margin)*(b+margin)
	return yes / (yes + no)
}

// around returns how far the log-odds of the machine's use in the hours on either
// side of h, on that day of the week, lie above those on its type of day.
func (o *machineState) around(h Hour, scale int) float64 {
	var week, dayType regress.Tally
	for _, side := range [...]Hour{h - 2, h - 1, h - 1, h + 1, h + 1, h + 2} {
		w, d := o.week[side.ofWeek()][scale], o.dayType[side.ofDayType()][scale]
		week.Add(1, w.Count, w.Base)
		dayType.Add(1, d.Count, d.Base)
	}
	usual := dayType.Shrunk(o.level(scale), 2)
	return logit(week.Shrunk(usual, 12)) - logit(usual)
}

// features is what the regression is told of one hour. The first is the
// machine's usual log-odds, and each of the others corrects it.
type features [39]float64

func (o *machineState) features(s Slot) features {
	own, room := o.rates(s.Hour)
	usual := own.week[medium]
	lead := s.Start.Sub(o.at).Hours()
	// What is happening now says less, the further ahead the hour is.
	hours, day, days := math.Exp(-lead/3), math.Exp(-lead/16), math.Exp(-lead/72)
	shortBreak := math.Exp(-(lead + o.idle) / 3)
	// The factors bring the weights to one scale, since they share one prior precision.
	return features{
		usual, 1, max(0, usual+2), max(0, usual),
		// The machine's habit at other timescales, and over more hours.
		own.week[fast] - usual, own.week[slow] - usual, own.dayType[medium] - usual,
		own.dayType[fast] - own.dayType[medium], own.dayType[slow] - own.dayType[medium],
		o.around(s.Hour, medium), o.around(s.Hour, slow),
		// The room's habit.
		room.week[medium] + o.share - usual, o.share, room.week[medium] - room.dayType[medium],
		room.week[fast] - room.week[medium], room.week[slow] - room.week[medium],
		room.dayType[fast] - room.dayType[medium], room.dayType[slow] - room.dayType[medium],
		// The level of late.
		o.ownTrend[fast], o.ownTrend[medium], o.roomTrend[fast], o.roomTrend[medium],
		o.ownRecent[fast] * hours, o.ownRecent[medium] * days, o.ownRecent[slow],
		o.roomRecent[fast] * hours, o.roomRecent[medium] * day, o.roomRecent[medium] * days, o.roomRecent[slow],
		// The absence under way.
		o.missedLog, o.missedLog * days, o.missedLog * day, o.weekend * (usual + 3) / 3,
		// The presence under way, or just over.
		hours, days, 4 * math.Exp(-4*lead-20*o.idle), 2 * math.Exp(-lead/1.5-6*o.idle), 2 * shortBreak, shortBreak * usual,
	}
}

// logit returns the log-odds of a chance, held a little way from 0 and 1. Small
// chances differ by orders of magnitude in ways that mean little.
func logit(p float64) float64 {
	const margin = 0.003
	p = min(p, 1)
	return math.Log((p + margin) / (1 - p + margin))
}
