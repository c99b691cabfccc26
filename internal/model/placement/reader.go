package placement

import (
	"math"

	"sublet/internal/model/timeline"
)

// shortBreak is the seconds after which a break is an absence. Returns from shorter
// breaks say nothing of the machines that a job would be put on.
const shortBreak = 20 * 60

// sample is what one machine did in one hour. Its times are in hours.
type sample struct {
	known, present float64
	// exposed is the time in absences that have outlasted shortBreak, and returns counts
	// the ends of those.
	exposed, returns float64
	// first is the time from the hour's start to the first return, or else 1.
	first float64
}

// reader reads one machine's history forward, in Unix seconds.
type reader struct {
	presences, gaps timeline.Spans
	// The reader is in a segment of this kind, which lasts from since to until.
	kind         timeline.Kind
	since, until int64
}

// newReader returns a reader that is in the gap before the first presence.
func newReader(m timeline.Machine) reader {
	r := reader{presences: m.Presences, gaps: m.Gaps, kind: timeline.Gap, since: math.MinInt64, until: math.MaxInt64}
	if len(m.Presences) > 0 {
		r.until = m.Presences[0].Start.Unix()
	}
	return r
}

// next moves to the segment that follows.
func (r *reader) next() {
	r.kind, r.since, r.until = timeline.Absence, r.until, math.MaxInt64
	for _, kind := range [...]timeline.Kind{timeline.Gap, timeline.Presence} {
		spans := &r.gaps
		if kind == timeline.Presence {
			spans = &r.presences
		}
		for len(*spans) > 0 && endOf((*spans)[0]) <= r.since {
			*spans = (*spans)[1:]
		}
		switch {
		case len(*spans) == 0:
		case (*spans)[0].Start.Unix() <= r.since:
			r.kind, r.until = kind, endOf((*spans)[0])
		default:
			r.until = min(r.until, (*spans)[0].Start.Unix())
		}
	}
}

// endOf rounds up, so that a presence of under a second is not lost.
func endOf(span timeline.Span) int64 { return span.End.Unix() + int64(min(1, span.End.Nanosecond())) }

// read returns the sample of an hour, and looks at nothing after it. Hours must
// be read in order.
func (r *reader) read(from, to int64) sample {
	const hour = 3600.0
	s := sample{first: 1}
	for {
		start, end := max(from, r.since), min(to, r.until)
		length := float64(max(0, end-start)) / hour
		switch r.kind {
		case timeline.Presence:
			s.known, s.present = s.known+length, s.present+length
		case timeline.Absence:
			s.known += length
			s.exposed += float64(max(0, end-max(start, r.since+shortBreak))) / hour
		case timeline.Gap:
		}
		if r.until >= to {
			// A class that begins on the hour would otherwise have an endless rate.
			s.exposed = max(s.exposed, 0.2*s.returns)
			return s
		}
		longEnough := r.kind == timeline.Absence && r.until-r.since > shortBreak
		r.next()
		if longEnough && r.kind == timeline.Presence && r.since >= from {
			s.returns++
			s.first = min(s.first, float64(r.since-from)/hour)
		}
	}
}
