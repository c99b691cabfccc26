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
