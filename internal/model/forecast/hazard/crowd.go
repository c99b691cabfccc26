package hazard

import (
	"math"
	"time"

	"sublet/internal/model/timeline"
)

// crowd is what a group of machines, a room or the whole fleet, is doing.
type crowd struct {
	members []timeline.Machine
	// returns is by free machine, and use by machine whose presence is known.
	returns, use habit
	recent       [3]surprise

	// start is the day's first second, and minutes holds the features as each
	// of its minutes begins. No entry depends on anything after its own time.
	start   int64
	minutes [][crowdCount]float64
	changes []headcount
}

// headcount is a change in a group's state.
type headcount struct{ present, known, returns float64 }

func newCrowd(members []timeline.Machine) *crowd {
	return &crowd{
		members: members,
		returns: habit{shape: shape{halfLife: 28, width: 10, shrink: 1, prior: 1.0 / 500}},
		use:     habit{shape: shape{halfLife: 28, width: 10, shrink: 60, prior: 0.15}},
		recent:  [3]surprise{{halfLife: 10, damping: 0.5}, {halfLife: 60, damping: 1}, {halfLife: 1440, damping: 3}},
	}
}

// count notes each change in the first minute that begins after it.
func (c *crowd) count(day timeline.Span) {
	c.start = day.Start.Unix()
	last := int((day.Duration() + time.Minute - 1) / time.Minute)
	c.changes = append(c.changes[:0], make([]headcount, last+1)...)
	after := func(t time.Time) *headcount {
		if t.Before(day.Start) {
			return &c.changes[0]
		}
		return &c.changes[min(last, int(t.Sub(day.Start)/time.Minute)+1)]
	}
	for _, member := range c.members {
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
func (c *crowd) begin(day timeline.Span, zone *time.Location) {
	c.count(day)
	c.minutes = c.minutes[:0]
	var (
		x                          [crowdCount]float64
		returns, use               tally
		present, known             float64
		usualReturns, usualPresent float64
	)
	at := moment{slot: -1}
	for i, change := range c.changes[:len(c.changes)-1] {
		m := momentAt(timeline.LocalAt(day.Start.Add(time.Duration(i)*time.Minute), zone))
		if m != at {
			var ratios levels
			ratios, usualReturns = c.returns.at(m)
			ratios.putLogs(x[:])
			_, usualPresent = c.use.at(m)
		}
		at, present, known = m, present+change.present, known+change.known
		c.putLive(x[len(levels{}):], present, known, usualPresent)
		arrivals := c.changes[i+1].returns
		for j := range c.recent {
			c.recent[j].pass(1, usualReturns*(known-present), arrivals)
		}
		c.minutes = append(c.minutes, x)
		returns.count(at.slot, arrivals, known-present)
		use.count(at.slot, present, known)
	}
	weekday := momentAt(timeline.LocalAt(day.Start, zone)).weekday
	c.returns.learn(weekday, &returns)
	c.use.learn(weekday, &use)
}

// putLive sets the features that say how the group differs from its habits.
func (c *crowd) putLive(x []float64, present, known, usualPresent float64) {
	x[0] = math.Log((present + 0.5) / (usualPresent*known + 0.5))
	x[1] = math.Log((known + 1) / (known - present + 1))
	for i := range c.recent {
		x[2+i] = c.recent[i].log()
	}
}

// at returns the features as they stood when the given second's minute began.
func (c *crowd) at(second int64) []float64 {
	return c.minutes[min(max(0, int(second-c.start)/60), len(c.minutes)-1)][:]
}
