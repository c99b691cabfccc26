package placement

import (
	"math"
	"sort"
	"sync"
	"time"

	"sublet/internal/model/forecast/week"
	"sublet/internal/model/regress"
	"sublet/internal/model/timeline"
)

// stateFeatures describe a machine and its room as they are now.
type stateFeatures [15]float64

// candidate joins what was learned of a machine to its state now.
type candidate struct {
	Machine
	model *machineModel
	state stateFeatures
	// missed is the returns that the habit expected in the absence under way, and
	// missedInRoom is as in machineState.
	missed, missedInRoom float64
	// returns and occupied are each regression's weighted sums of the state features,
	// one for each of decayHours.
	returns, occupied decays
	// takes is the length of the job that is being placed, on this machine.
	takes time.Duration
	// bars is what is still to come of Barred.
	bars []bar
}

// bar is a time in which a machine is not lent, in hours from now.
type bar struct{ from, to float64 }

// nextBar returns the first bar that ends after a lead. With none, it starts at infinity.
func (c *candidate) nextBar(lead float64) bar {
	if i := sort.Search(len(c.bars), func(i int) bool { return c.bars[i].to > lead }); i < len(c.bars) {
		return c.bars[i]
	}
	return bar{from: math.Inf(1)}
}

// occupancy is how many of a room's machines are in use, and how many usually are.
type occupancy struct {
	regress.Tally
	// hour is the present one of the week, with its fraction.
	hour float64
	// recent is the room's recent ratios, and fresh is how much of each is left now,
	// after the time since the room was learned.
	recent, fresh [3]float64
}

func newOccupancy(room *Room, now time.Time) *occupancy {
	o := &occupancy{hour: float64(hourOfWeek(now, room.zone)) + now.Sub(week.HourStart(now, room.zone)).Hours()}
	for i, keep := range recentKeeps() {
		o.fresh[i] = math.Pow(keep, min(max(0, now.Sub(room.known).Hours()), 1000))
		o.recent[i] = room.recent[i] * o.fresh[i]
	}
	return o
}

func (f Fleet) candidates() []*candidate {
	var (
		all, store  = make([]*candidate, len(f.Machines)), make([]candidate, len(f.Machines))
		occupancies = map[*Room]*occupancy{}
		unknown     = sync.OnceValue(func() *Room { return Learn(nil, f.Now, time.UTC) })
	)
	for i, m := range f.Machines {
		if m.Room == nil {
			m.Room = unknown()
		}
		if occupancies[m.Room] == nil {
			occupancies[m.Room] = newOccupancy(m.Room, f.Now)
		}
		c := &store[i]
		all[i], c.Machine, c.model = c, m, m.Room.models[m.Name]
		if c.model == nil {
			c.model = m.Room.newcomer
		}
		if m.Known() {
			o := occupancies[m.Room]
			o.Add(1, regress.Indicator(m.Present), -math.Expm1(-float64(c.model.occupied[int(o.hour)])))
		}
	}
	for _, c := range all {
		c.read(f.Now, occupancies[c.Room])
	}
	return all
}

// read works out the state features. An owner who is there is taken to be about to
// leave, and free allows for the rest of the presence.
func (c *candidate) read(now time.Time, o *occupancy) {
	for _, span := range c.Barred {
		c.bars = append(c.bars, bar{span.Start.Sub(now).Hours(), span.End.Sub(now).Hours()})
	}
	own := &c.model.recent
	// The factors bring the weights to one scale, since they share one prior precision.
	c.state = stateFeatures{
		own[0] * o.fresh[0], own[1] * o.fresh[1], own[2] * o.fresh[2],
		o.recent[0], o.recent[1], o.recent[2], math.Log(o.Rate(1, 1)),
	}
	if c.Known() {
		idle := c.idleFor(now).Hours()
		c.missed = max(0, c.model.usualUntil(o.hour)-c.model.usualUntil(o.hour-idle))
		if c.Idle() && c.IdleSince.Before(c.Room.known) {
			c.missedInRoom = c.model.missedInRoom
		}
		copy(c.state[7:], []float64{
			1, 3 * math.Exp(-idle/0.2), 2 * math.Exp(-idle/2), rise(idle, 30), rise(idle, 120),
			math.Log1p(c.missed), math.Log1p(c.missedInRoom), rise(c.missedInRoom, 8),
		})
	}
	c.returns, c.occupied = c.Room.weights.returns.state(&c.state), c.Room.weights.occupied.state(&c.state)
}

// idleFor returns the length of the absence under way, up to the longest that
// the model tells apart.
func (c *candidate) idleFor(now time.Time) time.Duration {
	if !c.Idle() {
		return 0
	}
	return min(max(0, now.Sub(c.IdleSince)), 12*timeline.Week)
}

// usualUntil returns the usual returns from the start of a week to an hour,
// which may lie in any other.
func (d *machineModel) usualUntil(hour float64) float64 {
	weeks := math.Floor(hour / WeekHours)
	hour -= weeks * WeekHours
	h := min(int(hour), WeekHours-1)
	return weeks*float64(d.usual[WeekHours]) + float64(d.usual[h]) + (hour-float64(h))*float64(d.returns[h])
}
