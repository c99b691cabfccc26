package placement

import (
	"math"
	"time"

	"sublet/internal/model/forecast/week"
	"sublet/internal/model/timeline"
)

const (
	// Memory is the most history that Learn reads.
	Memory = 26 * timeline.Week
	// stride is the step by which the start of that history moves. Between steps,
	// a walk through a trace can go on from what it has read.
	stride = 6 * timeline.Week
)

// Room is what was learned of the machines of one room. It never changes and
// keeps no part of the trace, so it may be shared, and kept for an hour.
type Room struct {
	zone    *time.Location
	weights *Weights
	// known is the end of the history that was read.
	known time.Time
	desks map[string]*desk
	// newcomer stands for any machine that is not in desks.
	newcomer *desk
	surprise [3]float64
	// These are as bursts and waits give them.
	independence, public float64
	// pooled is set if the newcomer is the mean of the room's desks, and they are gone.
	pooled bool
}

// desk is what was learned of one machine.
type desk struct {
	// returns is the rate of return in each hour of the week, and there the hazard
	// of finding the owner there. What is happening now is in neither.
	returns, there [WeekHours]float32
	// usual sums returns from the start of the week to that of each hour.
	usual    [WeekHours + 1]float32
	surprise [3]float64
	// visit is the mean length of one, and history all that is known, in hours.
	visit, history float64
	record         Record
	// spurned is as in pupil.
	spurned float64
}

// Learn reads the part of one room's trace that is before at. The trace may be
// empty. Time after the last presence is absence unless it is in a gap, or is
// longer than week.Silence, in which case the trace is taken to have ended.
func Learn(trace timeline.Trace, at time.Time, zone *time.Location) *Room {
	known := knownUntil(trace, at)
	l := newLearner(trace, originFor(known), zone, DefaultWeights())
	records := l.keepRecords(trace, hourStart(known, zone))
	l.advance(known)
	room := l.learned()
	for i, m := range trace {
		if d := room.desks[m.Name]; d != nil {
			d.record = records[i]
		}
	}
	return room
}

// knownUntil returns at, or the end of a trace that has since been silent too long.
func knownUntil(trace timeline.Trace, at time.Time) time.Time {
	var last time.Time
	for _, m := range trace {
		if past := m.Presences.Touching(timeline.Span{End: at}); len(past) > 0 {
			last = timeline.Later(last, past[len(past)-1].End)
		}
	}
	if !last.IsZero() && at.Sub(last) > week.Silence {
		return last
	}
	return at
}

func originFor(known time.Time) time.Time { return known.Add(stride - Memory).Truncate(stride) }

// learned returns the room as it is known so far.
func (l *learner) learned() *Room {
	room := &Room{
		zone: l.zone, weights: l.weights, known: l.cursor, desks: make(map[string]*desk, len(l.pupils)),
		surprise: l.room.surprise.logs(), independence: l.bursts.independence(),
		public: l.waits.public(),
	}
	returns, use, visit := l.room.returns.roomTraits(), l.room.use.roomTraits(), l.room.visits.rate(2, 4)
	var hours [WeekHours]traits
	describe := func(c *counts) *desk {
		d := &desk{surprise: c.surprise.logs(), visit: c.visits.rate(visit, 4*visit), history: c.known}
		c.returns.traits(returns, &hours)
		for h := range hours {
			d.returns[h] = float32(math.Exp(l.weights.returns.habit(&hours[h])))
			d.usual[h+1] = d.usual[h] + d.returns[h]
		}
		c.use.traits(use, &hours)
		for h := range hours {
			d.there[h] = float32(math.Exp(l.weights.there.habit(&hours[h])))
		}
		return d
	}
	room.newcomer = describe(&counts{})
	for i := range l.pupils {
		if p := &l.pupils[i]; p.known > 0 {
			d := describe(&p.counts)
			d.spurned = p.spurned
			room.desks[p.name] = d
		}
	}
	return room
}
