package batchsim

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sort"
	"time"

	"sublet/internal/model/lease"
	"sublet/internal/model/timeline"
	"sublet/internal/study/replay"
)

// Schedule is when each desktop is lent, over whole weeks that repeat. It goes by
// the local clock, so that a job submitted at ten on a Tuesday meets the
// desktops as they were at ten on a Tuesday.
type Schedule struct {
	// From is the midnight at which the weeks begin, in the owners' zone.
	From  time.Time
	Weeks int
	// WarmedUp is false if the trace is so short that the weeks include time in
	// which the policy was still learning.
	WarmedUp bool
	Desktops int

	// origin is From on the local clock.
	origin timeline.Local
	// lent lists the desktops that are lent as the weeks end and begin again.
	lent    []int
	changes []change
	// lentSeconds is summed over desktops and weeks, for each hour from Monday.
	lentSeconds [7 * 24]int64
}

// change is the start or end of a lease, in seconds from the schedule's origin.
type change struct {
	at      int64
	desktop int
	lend    bool
	// exposed is for how many seconds before a lease's end a guest's running
	// disturbs the owner. It is 0 if the reclaim came in time.
	exposed int64
}

// NewSchedule takes as many whole weeks of the leases as follow the warm-up.
func NewSchedule(trace timeline.Trace, leases map[string]timeline.Spans, zone *time.Location) (*Schedule, error) {
	extent := trace.Extent()
	s := &Schedule{Desktops: len(trace)}
	for _, warmUp := range []time.Duration{replay.WarmUp, 0} {
		s.From = timeline.Midnight(extent.Start.Add(warmUp-time.Nanosecond), 1, zone)
		s.origin, s.WarmedUp = timeline.LocalAt(s.From, zone), warmUp > 0
		if s.Weeks = int((timeline.LocalAt(extent.End, zone) - s.origin) / timeline.WeekSeconds); s.Weeks > 0 {
			break
		}
	}
	if s.Weeks <= 0 {
		return nil, errors.New("the trace does not cover a whole week from midnight to midnight; record three weeks or more")
	}
	for i, machine := range trace {
		s.add(i, machine.Presences, leases[machine.Name], zone)
	}
	slices.SortStableFunc(s.changes, func(a, b change) int { return cmp.Compare(a.at, b.at) })
	return s, nil
}

func (s *Schedule) period() int64 { return int64(s.Weeks) * timeline.WeekSeconds }

func (s *Schedule) add(desktop int, presences, leases timeline.Spans, zone *time.Location) {
	var own []change
	var reached int64
	for i, l := range leases {
		// An hour that the clock shows twice is taken the first time.
		start := max(reached, int64(timeline.LocalAt(l.Start, zone)-s.origin))
		end := int64(timeline.LocalAt(l.End, zone) - s.origin)
		reclaim := change{at: min(end, s.period()), desktop: desktop}
		if start >= reclaim.at {
			continue
		}
		if end <= s.period() {
			reclaim.exposed = exposure(presences, leases[i:])
		}
		own = append(own, change{at: start, desktop: desktop, lend: true}, reclaim)
		s.count(start, reclaim.at)
		reached = reclaim.at
	}
	if n := len(own); n > 0 && own[0].at == 0 && own[n-1].at == s.period() && own[n-1].exposed == 0 {
		own, s.lent = own[1:n-1], append(s.lent, desktop)
	}
	s.changes = append(s.changes, own...)
}

// exposure returns how many seconds before the end of the first of the leases
// lie in the minute before a return. Only the last lease before it has any.
func exposure(presences, leases timeline.Spans) int64 {
	end := leases[0].End
	next := sort.Search(len(presences), func(i int) bool { return !presences[i].Start.Before(end) })
	if next == len(presences) || len(leases) > 1 && leases[1].Start.Before(presences[next].Start) {
		return 0
	}
	return max(0, seconds(lease.DisturbWindow-presences[next].Start.Sub(end)))
}

func (s *Schedule) count(start, end int64) {
	for at, stop := int64(s.origin)+start, int64(s.origin)+end; at < stop; {
		inWeek := floorMod(at, timeline.WeekSeconds)
		part := min(stop-at, 3600-inWeek%3600)
		s.lentSeconds[inWeek/3600] += part
		at += part
	}
}

// LentByHour returns the mean number of desktops lent in each hour of the week,
// from Monday.
func (s *Schedule) LentByHour() []float64 {
	means := make([]float64, len(s.lentSeconds))
	for hour, sum := range s.lentSeconds {
		means[hour] = float64(sum) / 3600 / float64(s.Weeks)
	}
	return means
}

func floorMod(a, b int64) int64 { return (a%b + b) % b }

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
