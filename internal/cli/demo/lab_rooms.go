package demo

import (
	"math/rand/v2"
	"time"

	"sublet/internal/hubapi"
	"sublet/internal/model/timeline"
)

const gib = 1 << 30

// labRoom is a generated room. Its figures are made up, to give each room a
// different look in the week grid.
type labRoom struct {
	name     string
	machines int
	shared   bool
	engine   string
	hardware hubapi.Hardware
	// habit draws one day's sessions at a seat. Appeal, from 0 to 1, is how well the seat is liked.
	habit func(r *rand.Rand, day time.Weekday, appeal float64) []labSession
}

// labSession is in hours of the local clock.
type labSession struct{ from, to float64 }

var labRooms = []labRoom{
	{"classroom", 12, true, "slurm", hubapi.Hardware{Cores: 8, MemoryBytes: 16 * gib}, classes},
	{"library", 10, true, "htcondor", hubapi.Hardware{Cores: 4, MemoryBytes: 8 * gib}, walkIns},
	{"office", 10, false, "slurm", hubapi.Hardware{Cores: 12, MemoryBytes: 32 * gib}, officeHours},
	{"studio", 6, true, "slurm", hubapi.Hardware{Cores: 24, MemoryBytes: 64 * gib, GPUs: 1}, lateSessions},
}

func isWeekend(day time.Weekday) bool { return day == time.Saturday || day == time.Sunday }

// classes fill the room together, by a timetable.
func classes(r *rand.Rand, day time.Weekday, appeal float64) (sessions []labSession) {
	timetable := map[time.Weekday][]labSession{
		time.Monday: {{9, 11}, {14, 17}}, time.Tuesday: {{10, 13}}, time.Wednesday: {{9, 11}, {13, 15}},
		time.Thursday: {{10, 13}, {15, 18}}, time.Friday: {{9, 12}},
	}
	for _, class := range timetable[day] {
		if r.Float64() < 0.45+0.55*appeal {
			sessions = append(sessions, labSession{class.from + 0.15*r.Float64(), class.to - 0.25*r.Float64()})
		}
	}
	return sessions
}

// walkIns come one by one, most of them in the early afternoon.
func walkIns(r *rand.Rand, day time.Weekday, appeal float64) (sessions []labSession) {
	tries := 2 + 7*appeal
	if isWeekend(day) {
		tries /= 4
	}
	for ; tries > r.Float64(); tries-- {
		from := 8 + 6*(r.Float64()+r.Float64())
		sessions = append(sessions, labSession{from, from + 0.2 + r.Float64()})
	}
	return sessions
}

// officeHours are one person's: a morning, lunch, and an afternoon.
func officeHours(r *rand.Rand, day time.Weekday, appeal float64) []labSession {
	if isWeekend(day) || r.Float64() < 0.12 {
		return nil
	}
	arrives := 7.5 + 2*appeal + 0.5*r.Float64()
	return []labSession{{arrives, 12 + 0.5*r.Float64()}, {13 + 0.5*r.Float64(), arrives + 8 + r.Float64()}}
}

// lateSessions are long, and run into the night.
func lateSessions(r *rand.Rand, day time.Weekday, appeal float64) []labSession {
	if day == time.Sunday || r.Float64() > 0.3+0.6*appeal {
		return nil
	}
	from := 15 + 3*r.Float64()
	return []labSession{{from, from + 3 + 3*r.Float64()}}
}

// presences returns the seat's sessions on each day that the span touches. A day's
// are the same whenever they are asked for, so the lab can run on for ever.
func (m *labMachine) presences(span timeline.Span) timeline.Spans {
	var all []timeline.Span
	for _, day := range timeline.Days(span, m.zone) {
		midnight := timeline.Midnight(day.Start, 0, m.zone)
		at := func(hour float64) time.Time {
			return time.Date(midnight.Year(), midnight.Month(), midnight.Day(), 0, 0, int(hour*3600), 0, m.zone)
		}
		for _, session := range m.room.habit(m.random(midnight), midnight.Weekday(), m.appeal) {
			all = append(all, timeline.Span{Start: at(session.from), End: at(session.to)})
		}
	}
	if !m.surprise.Empty() {
		all = append(all, m.surprise)
	}
	return timeline.Merge(all)
}
