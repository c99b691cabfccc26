package week

import (
	"time"

	"sublet/internal/model/timeline"
)

const (
	hourSeconds = 60 * 60
	dayHours    = 24
	weekHours   = 7 * dayHours
)

// Hour numbers the hours of a local clock, from a Monday's midnight. When
// clocks go back, the hour that comes twice has one number.
type Hour int

// HourAt returns the hour that the zone's clock shows at t.
func HourAt(t time.Time, zone *time.Location) Hour {
	return Hour(timeline.LocalAt(t, zone) / hourSeconds)
}

// NextHour returns the end of the clock's hour in which t lies.
func NextHour(t time.Time, zone *time.Location) time.Time {
	gone := int64(timeline.LocalAt(t, zone) % hourSeconds)
	return time.Unix(t.Unix()-gone+hourSeconds, 0).In(zone)
}

// HourStart returns the start of the clock's hour in which t lies.
func HourStart(t time.Time, zone *time.Location) time.Time { return NextHour(t, zone).Add(-time.Hour) }

// firstHour returns the first start of an hour that is not before t.
func firstHour(t time.Time, zone *time.Location) time.Time {
	return NextHour(t.Add(-time.Nanosecond), zone)
}

// Monday returns the first hour of h's week.
func (h Hour) Monday() Hour { return h - h%weekHours }

func (h Hour) ofWeek() int { return int(h % weekHours) }

func (h Hour) weekend() bool { return h.ofWeek() >= 5*dayHours }

// ofDayType numbers the 24 hours of a weekday, and then those of a weekend day.
func (h Hour) ofDayType() int {
	if h.weekend() {
		return dayHours + int(h%dayHours)
	}
	return int(h % dayHours)
}

// Mode is the part of each day that is forecast and scored.
type Mode int

// The published modes. Day is from 09:00 to 21:00, and Night is the rest.
const (
	AllDay Mode = iota
	Day
	Night
	ModeCount
)

func (m Mode) String() string { return [ModeCount]string{"24h", "day", "night"}[m] }

// Covers reports whether the hour lies in that part of its day.
func (m Mode) Covers(h Hour) bool {
	day := h%dayHours >= 9 && h%dayHours < 21
	return m == AllDay || day == (m == Day)
}
