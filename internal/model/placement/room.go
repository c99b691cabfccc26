package placement

import (
	"maps"
	"math"
	"slices"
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
	known  time.Time
	models map[string]*machineModel
	// newcomer stands for any machine that is not in models.
	newcomer *machineModel
	recent   [3]float64
	// These are as dependence and returnTiming give them.
	independence, public float64
	// pooled is set if newcomer is the mean of the room's models, which have been
	// dropped.
	pooled bool
}

// machineModel is what was learned of one machine.
type machineModel struct {
	// returns is the rate of return in each hour of the week, and occupied is the hazard
	// of finding the owner there. Neither depends on the present state.
	returns, occupied [WeekHours]float32
	// usual sums returns from the start of the week to that of each hour.
	usual  [WeekHours + 1]float32
	recent [3]float64
	// meanPresence is the mean length of a presence, and history is all the time that is
	// known. Both are in hours.
	meanPresence, history float64
	record                Record
	// missedInRoom is as in machineState.
	missedInRoom float64
}

// Learn reads the part of one room's trace that is before at. The trace may be
// empty. Time after the last presence is absence unless it is in a gap, or is
// longer than week.Silence, in which case the trace is taken to have ended.
func Learn(trace timeline.Trace, at time.Time, zone *time.Location) *Room {
	known := knownUntil(trace, at)
	l := newLearner(trace, originFor(known), zone, DefaultWeights())
	records := l.keepRecords(trace, week.HourStart(known, zone))
	l.advance(known)
	room := l.learned()
	for i, m := range trace {
		if d := room.models[m.Name]; d != nil {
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
		zone: l.zone, weights: l.weights, known: l.cursor, models: make(map[string]*machineModel, len(l.machines)),
		recent: l.room.recent.logs(), independence: l.dependence.independence(),
		public: l.returnTiming.public(),
	}
	returns, use, meanPresence := l.room.returns.roomLogRates(), l.room.use.roomLogRates(), l.room.presences.Rate(2, 4)
	var hours [WeekHours]habitFeatures
	describe := func(c *counts) *machineModel {
		d := &machineModel{recent: c.recent.logs(), meanPresence: c.presences.Rate(meanPresence, 4*meanPresence), history: c.known}
		c.returns.habitFeatures(returns, &hours)
		for h := range hours {
			d.returns[h] = float32(math.Exp(l.weights.returns.habit(&hours[h])))
			d.usual[h+1] = d.usual[h] + d.returns[h]
		}
		c.use.habitFeatures(use, &hours)
		for h := range hours {
			d.occupied[h] = float32(math.Exp(l.weights.occupied.habit(&hours[h])))
		}
		return d
	}
	room.newcomer = describe(&counts{})
	for i := range l.machines {
		if p := &l.machines[i]; p.known > 0 {
			d := describe(&p.counts)
			d.missedInRoom = p.missedInRoom
			room.models[p.name] = d
		}
	}
	return room
}

// leastPooled is the hours of history with which a desk adds habits of its own to a pool.
const leastPooled = 72

// Pooled returns a room in which every machine has the mean habits of this one's desks,
// and nothing shows of any one desk or of the last days. It is nil unless so many desks
// have some days of history.
func (r *Room) Pooled(least int) *Room {
	var known []*machineModel
	for _, name := range slices.Sorted(maps.Keys(r.models)) {
		if d := r.models[name]; d.history >= leastPooled {
			known = append(known, d)
		}
	}
	if len(known) < least {
		return nil
	}
	mean, share := new(machineModel), 1/float64(len(known))
	for _, d := range known {
		for h := range WeekHours {
			mean.returns[h] += float32(share) * d.returns[h]
			mean.occupied[h] += float32(share) * d.occupied[h]
			mean.usual[h+1] += float32(share) * d.usual[h+1]
		}
		mean.meanPresence, mean.history = mean.meanPresence+share*d.meanPresence, mean.history+share*d.history
		mean.record.Hours += d.record.Hours
		mean.record.Usage += d.record.Usage * float64(d.record.Hours)
		mean.record.HitRatio += d.record.HitRatio * float64(d.record.Hours)
	}
	mean.record.Usage /= float64(max(1, mean.record.Hours))
	mean.record.HitRatio /= float64(max(1, mean.record.Hours))
	return &Room{zone: r.zone, weights: r.weights, known: r.known, newcomer: mean, independence: r.independence, public: r.public, pooled: true}
}
