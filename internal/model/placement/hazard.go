package placement

import (
	"math"
	"time"

	"sublet/internal/model/forecast/week"
	"sublet/internal/model/regress"
	"sublet/internal/model/timeline"
)

// free returns the chance that the owner is not there when the first piece
// starts, and does not return before the last ends.
func (c *candidate) free(pieces []piece) float64 {
	if len(pieces) == 0 {
		return 1
	}
	// The margin keeps rounding from making a span overlap a bar that it only touches.
	const margin = 1e-6
	if last := &pieces[len(pieces)-1]; len(c.bars) > 0 && c.nextBar(pieces[0].lead+margin).from < last.lead+last.length-margin {
		return 0
	}
	hazard, passed := 0.0, 0.0
	for i := range pieces {
		p := &pieces[i]
		hazard, passed = hazard+p.length*c.rate(p, passed), passed+p.length*float64(c.model.returns[p.hour])
	}
	return c.freeAtStart(&pieces[0]) * math.Exp(-hazard)
}

// freeAtStart returns the chance that the owner is not there when a piece starts.
func (c *candidate) freeAtStart(p *piece) float64 {
	if p.lead == 0 && c.Idle() {
		return 1
	}
	hazard := c.arrivalShare(p.lead) * float64(c.model.occupied[p.hour]) * math.Exp(regress.Dot(c.occupied[:], p.firstDecays[:]))
	return (1 - c.stillPresent(p.lead)) * math.Exp(-hazard)
}

// rate returns the returns an hour during a piece, given none so far in the span, in
// which passed were expected. An owner who has not come so far is less likely to come
// next.
func (c *candidate) rate(p *piece, passed float64) float64 {
	usual := float64(c.model.returns[p.hour])
	x := absenceFeaturesOf(c.Room.public, usual, passed, c.missed*p.decays[lasting], c.missedInRoom*p.decays[lasting])
	return usual * math.Exp(regress.Dot(c.returns[:], p.decays[:])+c.Room.weights.returns.absence(&x))
}

// rateAfterPresence is rate in a later absence, of which the present one says nothing.
func (c *candidate) rateAfterPresence(p *piece, passed float64) float64 {
	usual := float64(c.model.returns[p.hour])
	x := absenceFeaturesOf(c.Room.public, usual, passed, 0, 0)
	return usual * math.Exp(c.Room.weights.returns.absence(&x))
}

// absenceFeatures describe the expected returns that have not come, before the span
// and in it. A public machine that everyone passes by is likely to be out of order,
// and then it matters little how busy the hour usually is.
type absenceFeatures [10]float64

func absenceFeaturesOf(public, usual, passed, missed, missedInRoom float64) absenceFeatures {
	busy := 2 * usual / (usual + 0.4)
	some, many, most := rise(missedInRoom+passed, 2), rise(missedInRoom+passed, 5), rise(missedInRoom+passed, 12)
	late := 2 * passed / (passed + 2 + missed)
	return absenceFeatures{
		late, some, many, most,
		some * busy, many * busy, most * busy,
		2 * public, 2 * public * late, 2 * public * many,
	}
}

// rise goes from 0 to 1, and is halfway at half.
func rise(x, half float64) float64 { return x * x / (x*x + half*half) }

// arrivalShare scales the hazard of finding the owner there, lead hours from now. It
// rises from 0 to 1 as the present state ceases to matter.
func (c *candidate) arrivalShare(lead float64) float64 {
	if !c.Known() {
		return 1
	}
	return lead / (lead + 1)
}

// stillPresent returns the chance that a presence under way lasts another lead hours.
func (c *candidate) stillPresent(lead float64) float64 {
	if !c.Present {
		return 0
	}
	return math.Exp(-lead / c.model.meanPresence)
}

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
