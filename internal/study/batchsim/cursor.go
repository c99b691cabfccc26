package batchsim

import (
	"math"
	"time"

	"sublet/internal/model/timeline"
)

// year is the mean length of one, in seconds.
const year = 365.2425 * 24 * 60 * 60

// cursor goes through a schedule's changes on a log's clock, for ever.
type cursor struct {
	schedule *Schedule
	// start is when the log's clock shows 0.
	start time.Time
	// origin is the local time at which the current round of the weeks began.
	origin timeline.Local
	next   int
}

// localEpoch is what a clock shows at timeline.Local 0.
var localEpoch = time.Date(1969, time.December, 29, 0, 0, 0, 0, time.UTC)

// newCursor lays the schedule over a log whose jobs come from second first to second
// last. Where the two share dates, each job meets its own day. Otherwise the schedule
// is moved by whole years, to the nearest week, so that the first job meets its
// own season if the schedule has it. A log with no start is taken to begin at
// midnight on the schedule's first Monday.
func newCursor(schedule *Schedule, start time.Time, first, last int64) cursor {
	if start.IsZero() {
		toMonday := floorMod(-int64(schedule.origin), timeline.WeekSeconds)
		start = localEpoch.Add(duration(int64(schedule.origin) + toMonday))
	}
	local := timeline.LocalAt(start.Add(duration(first)), start.Location())
	into := int64(local - schedule.origin)
	if into >= schedule.period() || into+last-first < 0 {
		years := math.Round((float64(into) - min(year, float64(schedule.period()))/2) / year)
		into -= int64(math.Round(years*year/timeline.WeekSeconds)) * timeline.WeekSeconds
	}
	return cursor{schedule: schedule, start: start, origin: local - timeline.Local(floorMod(into, schedule.period()))}
}

// due returns the log's second at which the next change happens. When the clock
// is put forward, that can be earlier than for the change before.
func (c *cursor) due() int64 {
	reading := int(c.origin) + int(c.schedule.changes[c.next].at)
	y, m, d := localEpoch.Date()
	return time.Date(y, m, d, 0, 0, reading, 0, c.start.Location()).Unix() - c.start.Unix()
}

func (c *cursor) take() change {
	taken := c.schedule.changes[c.next]
	c.next++
	if c.next == len(c.schedule.changes) {
		c.next, c.origin = 0, c.origin+timeline.Local(c.schedule.period())
	}
	return taken
}

// skip passes over whole rounds of the weeks, but not the last before the given
// number of seconds is up.
func (c *cursor) skip(idle int64) {
	period := c.schedule.period()
	c.origin += timeline.Local(max(0, idle/period-1) * period)
}
