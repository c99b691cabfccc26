package hazard

import (
	"math"
	"slices"
	"sync"
	"time"

	"gonum.org/v1/gonum/floats"

	"sublet/internal/model/regress"
	"sublet/internal/model/timeline"
)

// Fleet is the forecasters of machines that learn together, and that see what
// their room and all the rooms are doing.
type Fleet struct {
	zone     *time.Location
	machines []*Forecaster
	groups   []*group
	// offset learns how far the weights lie from the fitted ones.
	offset *regress.Filter
	// weights are the fitted ones, as the fleet has adapted them.
	fitted, weights []float64
}

// NewFleet returns a forecaster for each machine of the trace. They must be
// taken through it a local day at a time, with Begin before each.
func NewFleet(trace timeline.Trace, weights Weights, zone *time.Location) *Fleet {
	everyone := newGroup(trace)
	f := &Fleet{
		zone: zone, groups: []*group{everyone}, offset: newOffset(allCount, fleetDeviation),
		fitted: weights.room, weights: slices.Clone(weights.room),
	}
	members := trace.Rooms()
	rooms := map[string]*group{}
	for name := range members {
		rooms[name] = everyone
		if len(members) > 1 {
			rooms[name] = newGroup(members[name])
			f.groups = append(f.groups, rooms[name])
		}
	}
	for _, machine := range trace {
		forecaster := newForecaster(f.weights, zone)
		forecaster.room, forecaster.fleet = rooms[timeline.Room(machine.Name)], everyone
		f.machines = append(f.machines, forecaster)
	}
	return f
}

// Machine returns the forecaster of the trace's i-th machine.
func (f *Fleet) Machine(i int) *Forecaster { return f.machines[i] }

// Begin starts a day. Every machine must have observed the one before, and until
// the next call they may all run at the same time.
func (f *Fleet) Begin(day timeline.Span) {
	var groups sync.WaitGroup
	defer groups.Wait()
	for _, group := range f.groups {
		groups.Go(func() { group.begin(day, f.zone) })
	}
	yesterday := timeline.LocalAt(day.Start, f.zone).Day() - 1
	var batches []*regress.Batch
	for _, machine := range f.machines {
		if machine.day == yesterday {
			batches = append(batches, machine.batch)
		}
	}
	f.offset.Forget(1.0 / memoryDays)
	f.offset.LearnPoisson(batches...)
	floats.AddTo(f.weights, f.fitted, f.offset.Weights)
}

// group works out the features of several machines: a room, or the whole fleet.
type group struct {
	members []timeline.Machine
	// returns is by free machine, and use by machine whose presence is known.
	returns, use habit
	recent       recentRatios

	// start is the day's first second, and minutes holds the features as each
	// of its minutes begins. No entry depends on anything after its own time.
	start   int64
	minutes [][groupCount]float64
	changes []headcount
}

// headcount is a change in a group's state.
type headcount struct{ present, known, returns float64 }

func newGroup(members []timeline.Machine) *group {
	return &group{
		members: members,
		returns: habit{smoothing: smoothing{halfLife: 28, width: 10, shrink: 1, prior: 1.0 / 500}},
		use:     habit{smoothing: smoothing{halfLife: 28, width: 10, shrink: 60, prior: 0.15}},
		recent:  recentRatios{{halfLife: 10, damping: 0.5}, {halfLife: 60, damping: 1}, {halfLife: 1440, damping: 3}},
	}
}

// count notes each change in the first minute that begins after it.
func (g *group) count(day timeline.Span) {
	g.start = day.Start.Unix()
	last := int((day.Duration() + time.Minute - 1) / time.Minute)
	g.changes = append(g.changes[:0], make([]headcount, last+1)...)
	after := func(t time.Time) *headcount {
		if t.Before(day.Start) {
			return &g.changes[0]
		}
		return &g.changes[min(last, int(t.Sub(day.Start)/time.Minute)+1)]
	}
	for _, member := range g.members {
		for segment := range member.Segments(timeline.Span{Start: day.Start.Add(-time.Nanosecond), End: day.End}) {
			from, to := after(segment.Start), after(segment.End)
			if segment.Kind != timeline.Gap {
				from.known++
				to.known--
			}
			if segment.Kind == timeline.Presence {
				from.present++
				to.present--
				from.returns++
			}
		}
	}
}

// begin works out the features for a day, and then learns from it.
func (g *group) begin(day timeline.Span, zone *time.Location) {
	g.count(day)
	g.minutes = g.minutes[:0]
	var (
		x                          [groupCount]float64
		returns, use               tally
		present, known             float64
		usualReturns, usualPresent float64
	)
	at := weekSlot{slot: -1}
	for i, change := range g.changes[:len(g.changes)-1] {
		m := weekSlotAt(timeline.LocalAt(day.Start.Add(time.Duration(i)*time.Minute), zone))
		if m != at {
			usualReturns, usualPresent = g.putUsual(x[:], m)
		}
		at, present, known = m, present+change.present, known+change.known
		g.putLive(x[len(levels{}):], present, known, usualPresent)
		arrivals := g.changes[i+1].returns
		g.recent.pass(1, usualReturns*(known-present), arrivals)
		g.minutes = append(g.minutes, x)
		returns.count(at.slot, arrivals, known-present)
		use.count(at.slot, present, known)
	}
	weekday := weekSlotAt(timeline.LocalAt(day.Start, zone)).weekday
	g.returns.learn(weekday, &returns)
	g.use.learn(weekday, &use)
}

// putUsual sets the features of the group's habits, and returns their rates in a slot.
func (g *group) putUsual(x []float64, at weekSlot) (returns, present float64) {
	ratios, returns := g.returns.at(at)
	ratios.putLogs(x)
	_, present = g.use.at(at)
	return returns, present
}

// putLive sets the features that say how the group differs from its habits.
func (g *group) putLive(x []float64, present, known, usualPresent float64) {
	x[0] = math.Log((present + 0.5) / (usualPresent*known + 0.5))
	x[1] = math.Log((known + 1) / (known - present + 1))
	g.recent.putLogs(x[2:])
}

// at returns the features as they stood when the given second's minute began.
func (g *group) at(second int64) []float64 {
	return g.minutes[min(max(0, int(second-g.start)/60), len(g.minutes)-1)][:]
}
