package week

import (
	"time"

	"sublet/internal/model/regress"
	"sublet/internal/model/timeline"
)

// Walk reads a trace forward, an hour of the local clock at a time.
type Walk struct {
	zone *time.Location
	// hour is the next one to be read.
	hour    timeline.Span
	readers []reader
	kinds   []timeline.Kind
}

// NewWalk returns a walk that will go no further than end.
func NewWalk(trace timeline.Trace, end time.Time, zone *time.Location) *Walk {
	next := NextHour(timeline.Later(trace.Extent().Start, end.Add(-memory)), zone)
	w := &Walk{zone: zone, hour: timeline.Span{Start: next.Add(-time.Hour), End: next}, kinds: make([]timeline.Kind, len(trace))}
	for _, machine := range trace {
		w.readers = append(w.readers, reader{presences: machine.Presences, gaps: machine.Gaps})
	}
	return w
}

// Next returns the start of the first hour that has not been read.
func (w *Walk) Next() time.Time { return w.hour.Start }

// Advance shows the models every hour that is over at the given time.
func (w *Walk) Advance(until time.Time, models ...Forecaster) {
	for ; !w.hour.End.After(until); w.hour = (timeline.Span{Start: w.hour.End, End: NextHour(w.hour.End, w.zone)}) {
		for i := range w.readers {
			w.kinds[i] = w.readers[i].kind(w.hour)
		}
		for _, model := range models {
			model.Observe(w.hour, w.kinds)
		}
	}
}

// Outcomes returns what some hours were for one machine, and moves only that machine
// past them. It is for a walk that is never advanced. Different machines may be read at once.
func (w *Walk) Outcomes(machine int, hours []Slot) []timeline.Kind {
	kinds := make([]timeline.Kind, len(hours))
	for i, s := range hours {
		kinds[i] = w.readers[machine].kind(timeline.Span{Start: s.Start, End: NextHour(s.Start, w.zone)})
	}
	return kinds
}

// reader holds the part of a machine's history that has not been passed.
type reader struct {
	presences, gaps timeline.Spans
	begun           bool
}

// kind returns Presence for an hour with any, Absence for one known to have
// none, and Gap for the rest. Hours must be asked about in order.
func (r *reader) kind(hour timeline.Span) timeline.Kind {
	for len(r.presences) > 0 && !r.presences[0].End.After(hour.Start) {
		r.presences, r.begun = r.presences[1:], true
	}
	if len(r.presences) > 0 && r.presences[0].Start.Before(hour.End) {
		return timeline.Presence
	}
	for len(r.gaps) > 0 && !r.gaps[0].End.After(hour.Start) {
		r.gaps = r.gaps[1:]
	}
	if !r.begun || len(r.gaps) > 0 && r.gaps[0].Start.Before(hour.End) {
		return timeline.Gap
	}
	return timeline.Absence
}

// outcome is 1 for a busy hour, and 0 for an idle one.
func outcome(kind timeline.Kind) float64 { return regress.Indicator(kind == timeline.Presence) }
