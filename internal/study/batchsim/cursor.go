package batchsim

import (
	"math"
	"time"

	"sublet/internal/model/timeline"
)

// year is the mean length of one, in seconds.
const year = 365.2425 * 24 * 60 * 60

// cursor goes through a rota's changes on a log's clock, for ever.
type cursor struct {
	rota *Rota
	// start is when the log's clock shows 0.
	start time.Time
	// origin is the local time at which the current round of the weeks began.
	origin timeline.Local
	next   int
}

// localEpoch is what a clock shows at timeline.Local 0.
var localEpoch = time.Date(1969, time.December, 29, 0, 0, 0, 0, time.UTC)

// newCursor lays the rota over a log whose jobs come from second first to second
// last. Where the two share dates, each job meets its own day. Otherwise the rota
// is moved by whole years, to the nearest week, so that the first job meets its
// own season if the rota has it. A log with no start is taken to begin at
// midnight on the rota's first Monday.
func newCursor(rota *Rota, start time.Time, first, last int64) cursor {
	if start.IsZero() {
		toMonday := floorMod(-int64(rota.origin), timeline.WeekSeconds)
		start = localEpoch.Add(duration(int64(rota.origin) + toMonday))
	}
	local := timeline.LocalAt(start.Add(duration(first)), start.Location())
	into := int64(local - rota.origin)
	if into >= rota.period() || into+last-first < 0 {
		years := math.Round((float64(into) - min(year, float64(rota.period()))/2) / year)
		into -= int64(math.Round(years*year/timeline.WeekSeconds)) * timeline.WeekSeconds
	}
	return cursor{rota: rota, start: start, origin: local - timeline.Local(floorMod(into, rota.period()))}
}

// due returns the log's second at which the next change happens. When the clock
// is put forward, that can be earlier than for the change before.
func (c *cursor) due() int64 {
	reading := int(c.origin) + int(c.rota.changes[c.next].at)
	y, m, d := localEpoch.Date()
	return time.Date(y, m, d, 0, 0, reading, 0, c.start.Location()).Unix() - c.start.Unix()
}

func (c *cursor) take() change {
	taken := c.rota.changes[c.next]
	if c.next++; c.next == len(c.rota.changes) {
		c.next, c.origin = 0, c.origin+timeline.Local(c.rota.period())
	}
	return taken
}

// skip passes over whole rounds of the weeks, but not the last before the given
// number of seconds is up.
func (c *cursor) skip(idle int64) {
	period := c.rota.period()
	c.origin += timeline.Local(max(0, idle/period-1) * period)
}
