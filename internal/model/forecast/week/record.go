package week

import (
	"time"

	"sublet/internal/model/regress"
	"sublet/internal/model/timeline"
)

// Record remembers which hours of the last four weeks were busy. Its two
// forecasts are those of Hwang, Im, Jeong and Park, "An Idle Compute Cycle
// Prediction Service for Computational Grids". As there, any use makes the
// whole hour busy, and an hour of which nothing is known counts as idle.
type Record struct {
	zone *time.Location
	// ring holds each busy hour at its own remainder, so nothing needs clearing.
	ring [4 * weekHours]Hour
}

// NewRecord returns a record with no busy hour.
func NewRecord(zone *time.Location) *Record { return &Record{zone: zone} }

// Observe adds the next segment of history.
func (r *Record) Observe(segment timeline.Segment) {
	if segment.Kind != timeline.Presence {
		return
	}
	for t := segment.Start; t.Before(segment.End); t = NextHour(t, r.zone) {
		h := HourAt(t, r.zone)
		r.ring[int(h)%len(r.ring)] = h
	}
}

func (r *Record) busy(h Hour) bool { return r.ring[int(h)%len(r.ring)] == h }

// TwoWeek forecasts an hour idle only if it was idle in both of the last two
// weeks before now. Beyond a week, the forecast repeats.
func (r *Record) TwoWeek(now, h Hour) (busy bool) {
	h -= (h - now) / weekHours * weekHours
	return r.busy(h-weekHours) || r.busy(h-2*weekHours)
}

// HMM fits a hidden Markov model to the mode's hours in the two weeks before
// from, and says which of the next n hours are busy in its most probable
// continuation. Hours outside the mode are given as idle.
func (r *Record) HMM(from Hour, n int, mode Mode) []bool {
	past := make([]uint8, 0, 2*weekHours)
	for h := from - 2*weekHours; h < from; h++ {
		if mode.Covers(h) {
			past = append(past, uint8(regress.Indicator(r.busy(h))))
		}
	}
	var ahead []int
	for i := range n {
		if mode.Covers(from + Hour(i)) {
			ahead = append(ahead, i)
		}
	}
	busy := make([]bool, n)
	for i, s := range forecastSymbols(past, len(ahead)) {
		busy[ahead[i]] = s == 1
	}
	return busy
}
