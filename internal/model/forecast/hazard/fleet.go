package hazard

import (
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
