// Package forecast holds the forecasters: from a machine's past, the chance
// that its owner is there or comes back.
package forecast

import (
	"fmt"
	"time"

	"sublet/internal/model/timeline"
)

// CheckGranularity reports whether a probability set can have slots this long.
func CheckGranularity(granularity time.Duration) error {
	if granularity < time.Second || granularity%time.Second != 0 || timeline.Day%granularity != 0 {
		return fmt.Errorf("%v is not a whole number of seconds that divides a day; try 1s, 1m or 15m", granularity)
	}
	return nil
}

// ProbabilitySet holds, for each slot of the local day and week, the share of
// earlier days on which the machine was in use then. It answers from the days
// until history is a week old, and from the weeks after that.
//
// The published method does not deal with gaps. Here a slot that lay wholly in
// a gap is not counted that day, a slot of the week that was never seen takes
// the daily share, and one never seen on any day has a share of 0.
type ProbabilitySet struct {
	zone *time.Location
	// width is the granularity, in seconds.
	width         timeline.Local
	daily, weekly []tally
	// weeklyFrom is the first slot that is answered from weekly.
	weeklyFrom int
	// pending is the slot in which history now ends. It is counted once it is
	// over, so that a day never forecasts itself.
	pending     int
	pendingBusy bool
	started     bool
}

// tally counts the days on which a slot was seen, and seen in use. Sixteen bits
// hold 179 years.
type tally struct{ seen, busy uint16 }

// NewProbabilitySet returns an empty set. The granularity must have passed
// CheckGranularity.
func NewProbabilitySet(granularity time.Duration, zone *time.Location) *ProbabilitySet {
	return &ProbabilitySet{
		zone:   zone,
		width:  timeline.Local(granularity / time.Second),
		daily:  make([]tally, timeline.Day/granularity),
		weekly: make([]tally, timeline.Week/granularity),
	}
}

// Observe adds the next segment of history. When clocks go back, the hour
// that comes twice is counted the first time only.
func (p *ProbabilitySet) Observe(segment timeline.Segment) {
	if segment.Kind == timeline.Gap {
		return
	}
	busy := segment.Kind == timeline.Presence
	for stretch := range timeline.Stretches(segment.Span, p.zone) {
		first, last := p.slots(stretch)
		if !p.started {
			p.started, p.pending, p.weeklyFrom = true, first, first+len(p.weekly)
		}
		if first <= p.pending && p.pending <= last {
			p.pendingBusy = p.pendingBusy || busy
		}
		if last > p.pending {
			p.count(p.pending, p.pending+1, p.pendingBusy)
			p.count(max(first, p.pending+1), last, busy)
			p.pending, p.pendingBusy = last, busy
		}
	}
}

func (p *ProbabilitySet) slots(stretch timeline.Stretch) (first, last int) {
	return int(stretch.From / p.width), int((stretch.To - 1) / p.width)
}

func (p *ProbabilitySet) count(from, to int, busy bool) {
	var use uint16
	if busy {
		use = 1
	}
	for _, period := range [][]tally{p.daily, p.weekly} {
		for slot := from; slot < to; {
			run := period[slot%len(period):]
			run = run[:min(len(run), to-slot)]
			for i := range run {
				run[i].seen++
				run[i].busy += use
			}
			slot += len(run)
		}
	}
}

// Share is the probability set's value for one slot.
type Share struct {
	// Busy of the Seen earlier days had the machine in use.
	Busy, Seen int
	// Weekly is set if only days of the same weekday were counted.
	Weekly bool
}

// Percent returns the share from 0 to 100.
func (s Share) Percent() float64 { return float64(100*s.Busy) / float64(max(1, s.Seen)) }

func (p *ProbabilitySet) share(slot int) Share {
	if t := p.weekly[slot%len(p.weekly)]; t.seen > 0 && slot >= p.weeklyFrom {
		return Share{int(t.busy), int(t.seen), true}
	}
	t := p.daily[slot%len(p.daily)]
	return Share{int(t.busy), int(t.seen), false}
}

// At returns the share of the slot that holds t.
func (p *ProbabilitySet) At(t time.Time) Share {
	return p.share(int(timeline.LocalAt(t, p.zone) / p.width))
}

// First returns the first instant of the span whose share matches, or the
// span's end and false.
func (p *ProbabilitySet) First(span timeline.Span, match func(Share) bool) (time.Time, bool) {
	for stretch := range timeline.Stretches(span, p.zone) {
		first, last := p.slots(stretch)
		for slot := first; slot <= last; slot++ {
			if match(p.share(slot)) {
				start := max(stretch.From, timeline.Local(slot)*p.width)
				return timeline.Later(span.Start, stretch.Time(start)), true
			}
		}
	}
	return span.End, false
}
