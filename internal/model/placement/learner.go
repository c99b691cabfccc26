package placement

import (
	"math"
	"time"

	"sublet/internal/model/forecast/week"
	"sublet/internal/model/regress"
	"sublet/internal/model/timeline"
)

// learner reads one room's history forward, an hour of the local clock at a time.
type learner struct {
	zone    *time.Location
	weights *Weights
	// origin is where reading began, and cursor is how far it has come.
	origin, cursor time.Time
	machines       []machineState
	// room counts all the machines together.
	room         counts
	dependence   dependence
	returnTiming returnTiming
}

// counts is what is kept of a machine or a room.
type counts struct {
	// returns is the rate of coming back, and use the share of time that the owner is
	// there.
	returns, use habit
	recent       recentRatios
	// presences sets the hours of presence against the returns.
	presences regress.Tally
	// known is the hours that were read, less those in gaps.
	known float64
}

// machineState is the model's state for one machine, while its history is read.
type machineState struct {
	name string
	reader
	counts
	// last is the hour just read, and rate the returns an hour that were expected in it.
	last sample
	rate float64
	// missedInRoom is the returns that the machine should have had in the absence under
	// way, given how many its room had in that time and its usual share of them.
	missedInRoom float64
}

func newLearner(trace timeline.Trace, origin time.Time, zone *time.Location, w *Weights) *learner {
	l := &learner{zone: zone, weights: w, origin: origin, machines: make([]machineState, len(trace))}
	l.cursor = week.HourStart(timeline.Later(origin, trace.Extent().Start), zone)
	for i, m := range trace {
		l.machines[i].name, l.machines[i].reader = m.Name, newReader(m)
	}
	return l
}

// advance reads every hour that is over at the given time.
func (l *learner) advance(until time.Time) {
	for end := week.NextHour(l.cursor, l.zone); !end.After(until); end = week.NextHour(end, l.zone) {
		l.read(hourOfWeek(l.cursor, l.zone), l.cursor.Unix(), end.Unix())
		l.cursor = end
	}
}

func (l *learner) read(hour int, from, to int64) {
	var (
		sum      sample
		expected float64
		roomRate = l.room.returns.roomRates(hour)[2]
	)
	for i := range l.machines {
		m := &l.machines[i]
		m.last, m.rate = m.read(from, to), roomRate*m.returns.shareAt(hour)
		sum.known, sum.present = sum.known+m.last.known, sum.present+m.last.present
		sum.exposed, sum.returns = sum.exposed+m.last.exposed, sum.returns+m.last.returns
		expected += m.rate * m.last.exposed
	}
	l.dependence.add(hour, l.machines)
	l.room.add(hour, sum, 1, 1, expected)
	// A machine is set against what its room did in this very hour, so that its
	// share is not moved by holidays or the end of a term.
	const tiny = 1e-3
	returnRate, useRate := sum.returns/(sum.exposed+tiny), sum.present/(sum.known+tiny)
	for i := range l.machines {
		m := &l.machines[i]
		l.returnTiming.add(m)
		m.missedInRoom += m.last.exposed * returnRate * m.returns.share()
		if m.last.present > 0 {
			m.missedInRoom = 0
		}
		m.add(hour, m.last, returnRate, useRate, m.rate*m.last.exposed)
	}
}

// add counts a sample against the given rates.
func (c *counts) add(hour int, s sample, returnRate, useRate, expected float64) {
	c.recent.add(s.returns, expected)
	if s.known > 0 {
		c.returns.add(hour, s.returns, s.exposed*returnRate)
		c.use.add(hour, s.present, s.known*useRate)
		c.presences.Add(1, s.present, s.returns)
		c.known += s.known
	}
}

// returnTiming sets a room's returns against those expected, both early in an absence
// and once a few expected returns have failed to come.
type returnTiming struct{ early, late regress.Tally }

func (t *returnTiming) add(m *machineState) {
	expected := m.rate * m.last.exposed
	switch {
	case m.missedInRoom < 0.5:
		t.early.Add(1, m.last.returns, expected)
	case m.missedInRoom < 3:
		t.late.Add(1, m.last.returns, expected)
	}
}

// public tells two kinds of room apart. An owner who is late may not come that
// day, whereas a public machine is as likely as ever to get the next user. It
// is below 0 for desks with owners, above for public rooms, and 0 with no history.
func (t *returnTiming) public() float64 {
	usual := 0.7 * t.early.Rate(1, 10)
	return min(max(math.Log(t.late.Rate(usual, 20)/usual), -0.8), 0.4)
}

// shortBreak is the seconds after which a break is an absence. Returns from shorter
// breaks say nothing of the machines that a job would be put on.
const shortBreak = 20 * 60

// sample is what one machine did in one hour. Its times are in hours.
type sample struct {
	known, present float64
	// exposed is the time in absences that have outlasted shortBreak, and returns counts
	// the ends of those.
	exposed, returns float64
	// first is the time from the hour's start to the first return, or else 1.
	first float64
}

// reader reads one machine's history forward, in Unix seconds.
type reader struct {
	presences, gaps timeline.Spans
	// The reader is in a segment of this kind, which lasts from since to until.
	kind         timeline.Kind
	since, until int64
}

// newReader returns a reader that is in the gap before the first presence.
func newReader(m timeline.Machine) reader {
	r := reader{presences: m.Presences, gaps: m.Gaps, kind: timeline.Gap, since: math.MinInt64, until: math.MaxInt64}
	if len(m.Presences) > 0 {
		r.until = m.Presences[0].Start.Unix()
	}
	return r
}

// next moves to the segment that follows.
func (r *reader) next() {
	r.kind, r.since, r.until = timeline.Absence, r.until, math.MaxInt64
	for _, kind := range [...]timeline.Kind{timeline.Gap, timeline.Presence} {
		spans := &r.gaps
		if kind == timeline.Presence {
			spans = &r.presences
		}
		for len(*spans) > 0 && endOf((*spans)[0]) <= r.since {
			*spans = (*spans)[1:]
		}
		switch {
		case len(*spans) == 0:
		case (*spans)[0].Start.Unix() <= r.since:
			r.kind, r.until = kind, endOf((*spans)[0])
		default:
			r.until = min(r.until, (*spans)[0].Start.Unix())
		}
	}
}

// endOf rounds up, so that a presence of under a second is not lost.
func endOf(span timeline.Span) int64 { return span.End.Unix() + int64(min(1, span.End.Nanosecond())) }

// read returns the sample of an hour, and looks at nothing after it. Hours must
// be read in order.
func (r *reader) read(from, to int64) sample {
	const hour = 3600.0
	s := sample{first: 1}
	for {
		start, end := max(from, r.since), min(to, r.until)
		length := float64(max(0, end-start)) / hour
		switch r.kind {
		case timeline.Presence:
			s.known, s.present = s.known+length, s.present+length
		case timeline.Absence:
			s.known += length
			s.exposed += float64(max(0, end-max(start, r.since+shortBreak))) / hour
		case timeline.Gap:
		}
		if r.until >= to {
			// A class that begins on the hour would otherwise have an endless rate.
			s.exposed = max(s.exposed, 0.2*s.returns)
			return s
		}
		longEnough := r.kind == timeline.Absence && r.until-r.since > shortBreak
		r.next()
		if longEnough && r.kind == timeline.Presence && r.since >= from {
			s.returns++
			s.first = min(s.first, float64(r.since-from)/hour)
		}
	}
}
