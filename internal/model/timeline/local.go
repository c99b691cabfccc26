package timeline

import (
	"fmt"
	"iter"
	"time"
)

// Seconds in a day and in a week of a local clock.
const (
	DaySeconds  = 24 * 60 * 60
	WeekSeconds = 7 * DaySeconds
)

// Local is a reading of a local clock, in seconds since it showed midnight on
// Monday 29 December 1969. Every day has 86,400 of them, so 09:00 is the same
// remainder in summer and in winter, and the remainder by WeekSeconds counts
// from Monday.
type Local int64

// The Unix epoch was a Thursday.
const epochAfterMonday = 3 * DaySeconds

// LocalAt returns what the zone's clock shows at t.
func LocalAt(t time.Time, zone *time.Location) Local {
	_, offset := t.In(zone).Zone()
	return Local(t.Unix() + int64(offset) + epochAfterMonday)
}

// Day numbers the calendar day.
func (l Local) Day() int { return int(l / DaySeconds) }

// Stretch is a part of a span in which the local clock is not changed. It
// covers the whole seconds From up to To.
type Stretch struct {
	From, To Local
	shift    int64
}

// Time returns the instant at which the clock shows l, during the stretch.
func (s Stretch) Time(l Local) time.Time { return time.Unix(int64(l)-s.shift, 0) }

// Stretches splits a span wherever the zone's offset changes.
func Stretches(span Span, zone *time.Location) iter.Seq[Stretch] {
	return func(yield func(Stretch) bool) {
		for !span.Empty() {
			end := span.End
			// Past a zone's table, ZoneBounds can end a leap year a day early,
			// and so give an end that is not ahead.
			if _, change := span.Start.In(zone).ZoneBounds(); change.After(span.Start) {
				end = Earlier(end, change)
			} else if !change.IsZero() {
				end = Earlier(end, span.Start.Add(Day))
			}
			from := LocalAt(span.Start, zone)
			shift := int64(from) - span.Start.Unix()
			if !yield(Stretch{from, Local(end.Add(time.Second-1).Unix() + shift), shift}) {
				return
			}
			span.Start = end
		}
	}
}

// Midnight returns the start of the calendar day that is days after t's.
func Midnight(t time.Time, days int, zone *time.Location) time.Time {
	year, month, day := t.In(zone).Date()
	midnight := time.Date(year, month, day+days, 0, 0, 0, 0, zone)
	// Where daylight saving skips midnight, Date may give 23:00 the day before.
	if midnight.Hour() == 23 {
		midnight = midnight.Add(time.Hour)
	}
	return midnight
}

// Days returns the whole calendar days that the span touches.
func Days(span Span, zone *time.Location) []Span {
	var days []Span
	for start := Midnight(span.Start, 0, zone); start.Before(span.End); {
		// An hour is a floor for a zone whose offsets leap by a day.
		days = append(days, Span{start, Later(Midnight(start, 1, zone), start.Add(time.Hour))})
		start = days[len(days)-1].End
	}
	return days
}

// SayTime words t for someone who reads it at now: "08:50", "08:50 tomorrow"
// or "08:50 on Tuesday". Seconds are given only when t is minutes away.
func SayTime(t, now time.Time, zone *time.Location) string {
	t = t.In(zone)
	clock := t.Format("15:04")
	if t.Sub(now).Abs() < 5*time.Minute && t.Second() != 0 {
		clock = t.Format("15:04:05")
	}
	switch days := LocalAt(t, zone).Day() - LocalAt(now, zone).Day(); {
	case days == 0:
		return clock
	case days == 1:
		return clock + " tomorrow"
	case days > 1 && days < 7:
		return clock + t.Format(" on Monday")
	default:
		return clock + t.Format(" on 2 January 2006")
	}
}

// SayDuration words a length in its two largest units, such as "3 h 20 min".
func SayDuration(d time.Duration) string {
	pair := func(big time.Duration, bigName string, small time.Duration, smallName string) string {
		if rest := d % big / small; rest > 0 {
			return fmt.Sprintf("%d %s %d %s", d/big, bigName, rest, smallName)
		}
		return fmt.Sprintf("%d %s", d/big, bigName)
	}
	switch d = d.Round(time.Second); {
	case d >= 2*Day:
		return pair(Day, "days", time.Hour, "h")
	case d >= time.Hour:
		return pair(time.Hour, "h", time.Minute, "min")
	case d >= time.Minute:
		return pair(time.Minute, "min", time.Second, "s")
	default:
		return fmt.Sprintf("%d s", d/time.Second)
	}
}
