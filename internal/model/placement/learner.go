package placement

import (
	"math"
	"time"

	"sublet/internal/model/forecast/week"
	"sublet/internal/model/timeline"
)

// learner reads one room's history forward, an hour of the local clock at a time.
type learner struct {
	zone    *time.Location
	weights *Weights
	// origin is where reading began, and cursor is how far it has come.
	origin, cursor time.Time
	pupils         []pupil
	// room counts all the machines together.
	room   counts
	bursts bursts
	waits  waits
}

// counts is what is kept of a machine or a room.
type counts struct {
	// returns is the habit of coming back, and use that of being there.
	returns, use habit
	surprise     surprise
	// visits sets the hours of presence against the returns.
	visits tally
	// known is the hours that were read, less those in gaps.
	known float64
}

// pupil is one machine, as it is being read.
type pupil struct {
	name string
	reader
	counts
	// last is the hour just read, and rate the returns an hour that were expected in it.
	last sample
	rate float64
	// spurned is the returns that it would have had in the absence under way, at
	// its share of those that the room did have.
	spurned float64
}

func newLearner(trace timeline.Trace, origin time.Time, zone *time.Location, w *Weights) *learner {
	l := &learner{zone: zone, weights: w, origin: origin, pupils: make([]pupil, len(trace))}
	l.cursor = hourStart(timeline.Later(origin, trace.Extent().Start), zone)
	for i, m := range trace {
		l.pupils[i].name, l.pupils[i].reader = m.Name, newReader(m)
	}
	return l
}

// hourStart returns the start of the clock's hour in which t lies.
func hourStart(t time.Time, zone *time.Location) time.Time {
	return week.NextHour(t, zone).Add(-time.Hour)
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
	for i := range l.pupils {
		p := &l.pupils[i]
		p.last, p.rate = p.read(from, to), roomRate*p.returns.shareAt(hour)
		sum.known, sum.present = sum.known+p.last.known, sum.present+p.last.present
		sum.exposed, sum.returns = sum.exposed+p.last.exposed, sum.returns+p.last.returns
		expected += p.rate * p.last.exposed
	}
	l.bursts.add(hour, l.pupils)
	l.room.add(hour, sum, 1, 1, expected)
	// A machine is set against what its room did in this very hour, so that its
	// share is not moved by holidays or the end of a term.
	const tiny = 1e-3
	returnRate, useRate := sum.returns/(sum.exposed+tiny), sum.present/(sum.known+tiny)
	for i := range l.pupils {
		p := &l.pupils[i]
		l.waits.add(p)
		p.spurned += p.last.exposed * returnRate * p.returns.share()
		if p.last.present > 0 {
			p.spurned = 0
		}
		p.add(hour, p.last, returnRate, useRate, p.rate*p.last.exposed)
	}
}

// add counts a sample against the given rates.
func (c *counts) add(hour int, s sample, returnRate, useRate, expected float64) {
	c.surprise.add(s.returns, expected)
	if s.known > 0 {
		c.returns.add(hour, s.returns, s.exposed*returnRate)
		c.use.add(hour, s.present, s.known*useRate)
		c.visits.add(1, s.present, s.returns)
		c.known += s.known
	}
}

// waits sets a room's returns against those expected, early in an absence and
// after a few have been spurned.
type waits struct{ early, late tally }

func (w *waits) add(p *pupil) {
	switch expected := p.rate * p.last.exposed; {
	case p.spurned < 0.5:
		w.early.add(1, p.last.returns, expected)
	case p.spurned < 3:
		w.late.add(1, p.last.returns, expected)
	}
}

// public tells two kinds of room apart. An owner who is late may not come that
// day, whereas a public machine is as likely as ever to get the next visitor. It
// is below 0 for desks with owners, above for public rooms, and 0 with no history.
func (w *waits) public() float64 {
	usual := 0.7 * w.early.rate(1, 10)
	return min(max(math.Log(w.late.rate(usual, 20)/usual), -0.8), 0.4)
}
