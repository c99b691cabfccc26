package placement

import (
	"math"
	"sort"
	"time"

	"sublet/internal/model/timeline"
)

// signs is what the model is told of the present.
type signs [15]float64

// outlook joins what was learned of a machine to its state now.
type outlook struct {
	Machine
	desk  *desk
	signs signs
	// missed is the returns that the habit expected in the absence under way, and
	// spurned is as in pupil.
	missed, spurned float64
	// returns and there weigh the signs, for each pace at which they fade.
	returns, there fades
	// takes is the length of the job that is being placed, on this machine.
	takes time.Duration
	// bars is what is still to come of Barred.
	bars []bar
}

// bar is a time in which a machine is not lent, in hours from now.
type bar struct{ from, to float64 }

// nextBar returns the first bar that ends after a lead. With none, it starts at infinity.
func (o *outlook) nextBar(lead float64) bar {
	if i := sort.Search(len(o.bars), func(i int) bool { return o.bars[i].to > lead }); i < len(o.bars) {
		return o.bars[i]
	}
	return bar{from: math.Inf(1)}
}

// crowd is how many of a room's machines are in use, and how many usually are.
type crowd struct {
	tally
	// hour is the present one of the week, with its fraction.
	hour float64
	// surprise is the room's, and fresh what is left of any by now.
	surprise, fresh [3]float64
}

func newCrowd(room *Room, now time.Time) *crowd {
	c := &crowd{hour: float64(hourOfWeek(now, room.zone)) + now.Sub(hourStart(now, room.zone)).Hours()}
	for i, keep := range surpriseKeeps() {
		c.fresh[i] = math.Pow(keep, min(max(0, now.Sub(room.known).Hours()), 1000))
		c.surprise[i] = room.surprise[i] * c.fresh[i]
	}
	return c
}

func (f Fleet) outlooks() []*outlook {
	var (
		all, store = make([]*outlook, len(f.Machines)), make([]outlook, len(f.Machines))
		crowds     = map[*Room]*crowd{}
		unknown    *Room
	)
	for i, m := range f.Machines {
		if m.Room == nil {
			if unknown == nil {
				unknown = Learn(nil, f.Now, time.UTC)
			}
			m.Room = unknown
		}
		if crowds[m.Room] == nil {
			crowds[m.Room] = newCrowd(m.Room, f.Now)
		}
		o := &store[i]
		all[i], o.Machine, o.desk = o, m, m.Room.desks[m.Name]
		if o.desk == nil {
			o.desk = m.Room.newcomer
		}
		if m.Known() {
			c := crowds[m.Room]
			c.add(1, indicator(m.Present), -math.Expm1(-float64(o.desk.there[int(c.hour)])))
		}
	}
	for _, o := range all {
		o.read(f.Now, crowds[o.Room])
	}
	return all
}

func indicator(is bool) float64 {
	if is {
		return 1
	}
	return 0
}

// read takes in the signs of the present. An owner who is there is taken to be
// about to leave, and free allows for the rest of the visit.
func (o *outlook) read(now time.Time, c *crowd) {
	for _, span := range o.Barred {
		o.bars = append(o.bars, bar{span.Start.Sub(now).Hours(), span.End.Sub(now).Hours()})
	}
	own := &o.desk.surprise
	// The factors make the weights of a size, since the fit holds all equally firmly.
	o.signs = signs{
		own[0] * c.fresh[0], own[1] * c.fresh[1], own[2] * c.fresh[2],
		c.surprise[0], c.surprise[1], c.surprise[2], math.Log(c.rate(1, 1)),
	}
	if o.Known() {
		idle := o.idleFor(now).Hours()
		o.missed = max(0, o.desk.usualUntil(c.hour)-o.desk.usualUntil(c.hour-idle))
		if o.Idle() && o.IdleSince.Before(o.Room.known) {
			o.spurned = o.desk.spurned
		}
		copy(o.signs[7:], []float64{
			1, 3 * math.Exp(-idle/0.2), 2 * math.Exp(-idle/2), rise(idle, 30), rise(idle, 120),
			math.Log1p(o.missed), math.Log1p(o.spurned), rise(o.spurned, 8),
		})
	}
	o.returns, o.there = o.Room.weights.returns.state(&o.signs), o.Room.weights.there.state(&o.signs)
}

// idleFor returns the length of the absence under way, up to the longest that
// the model tells apart.
func (o *outlook) idleFor(now time.Time) time.Duration {
	if !o.Idle() {
		return 0
	}
	return min(max(0, now.Sub(o.IdleSince)), 12*timeline.Week)
}

// usualUntil returns the usual returns from the start of a week to an hour,
// which may lie in any other.
func (d *desk) usualUntil(hour float64) float64 {
	weeks := math.Floor(hour / WeekHours)
	hour -= weeks * WeekHours
	h := min(int(hour), WeekHours-1)
	return weeks*float64(d.usual[WeekHours]) + float64(d.usual[h]) + (hour-float64(h))*float64(d.returns[h])
}
