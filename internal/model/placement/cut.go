package placement

import (
	"math"
	"time"

	"sublet/internal/model/forecast/week"
	"sublet/internal/model/timeline"
)

// piece is the part of a span that lies in one hour of the local clock.
type piece struct {
	// hour is that of the week. The lead, from now to the piece's start, and its
	// length are in hours.
	hour         int
	lead, length float64
	// decays is how much of the present state still counts, on average over the piece,
	// and firstDecays is that at its start.
	decays, firstDecays decays
}

// decays holds a value for each of decayHours.
type decays [4]float64

// lasting is the index of the slowest decay.
const lasting = len(decays{}) - 1

// decayHours returns the time constants with which the present is forgotten.
func decayHours() decays { return decays{0.3, 2, 16, 150} }

func newPiece(hour int, lead, length float64) piece {
	p := piece{hour: hour, lead: lead, length: length}
	for i, hours := range decayHours() {
		// The bound keeps the value out of the subnormal numbers.
		p.firstDecays[i] = math.Exp(-min(lead/hours, 50))
		p.decays[i] = p.firstDecays[i] * -math.Expm1(-length/hours) * hours / length
	}
	return p
}

// cutter cuts the part of a span that is still to come into pieces, once for
// each zone.
type cutter struct {
	now    time.Time
	span   timeline.Span
	zone   *time.Location
	pieces []piece
	zones  map[*time.Location][]piece
}

func newCutter(now time.Time, span timeline.Span) *cutter {
	span.Start = timeline.Later(now, span.Start)
	return &cutter{now: now, span: span, zones: map[*time.Location][]piece{}}
}

func (c *cutter) of(zone *time.Location) []piece {
	if zone != c.zone {
		if _, done := c.zones[zone]; !done {
			c.zones[zone] = c.cut(zone)
		}
		c.zone, c.pieces = zone, c.zones[zone]
	}
	return c.pieces
}

func (c *cutter) cut(zone *time.Location) (pieces []piece) {
	for t := c.span.Start; t.Before(c.span.End); {
		next := timeline.Earlier(week.NextHour(t, zone), c.span.End)
		pieces = append(pieces, newPiece(hourOfWeek(t, zone), t.Sub(c.now).Hours(), next.Sub(t).Hours()))
		t = next
	}
	return pieces
}

func hourOfWeek(t time.Time, zone *time.Location) int {
	return (int(week.HourAt(t, zone)%WeekHours) + WeekHours) % WeekHours
}
