package timeline

import (
	"cmp"
	"errors"
	"slices"
	"time"
)

// Record is a machine's history as it is stored. Time that is neither a presence
// nor watched is a gap, so an agent that dies leaves one without writing anything.
type Record struct {
	Presences Spans `json:"presences,omitempty"`
	Watched   Spans `json:"watched,omitempty"`
	// Gaps only say how far the record reaches.
	Gaps Spans `json:"gaps,omitempty"`
	// Lent is time lent to a guest, and Offered is time on offer with none.
	Lent    Spans `json:"lent,omitempty"`
	Offered Spans `json:"offered,omitempty"`
}

// RecordOf returns the record of a machine from a trace. Within the span that
// the trace covers, whatever is not a gap was watched, from the first presence on.
func RecordOf(machine Machine, covered Span) Record {
	covered.Start = Later(covered.Start, Extent(machine.Presences).Start)
	return Record{Presences: machine.Presences, Watched: Spans{}.Append(covered).Minus(machine.Gaps), Gaps: machine.Gaps}
}

// Sets returns the record's sets, in the order of its fields.
func (r *Record) Sets() []*Spans {
	return []*Spans{&r.Presences, &r.Watched, &r.Gaps, &r.Lent, &r.Offered}
}

// Extent returns the span from the record's first instant to its last.
func (r Record) Extent() Span { return Extent(r.Presences, r.Watched, r.Gaps, r.Lent, r.Offered) }

// Clip returns the part of the record inside limit.
func (r Record) Clip(limit Span) Record {
	for _, set := range r.Sets() {
		*set = set.Clip(limit)
	}
	return r
}

// Minus returns the record without some times.
func (r Record) Minus(holes Spans) Record {
	for _, set := range r.Sets() {
		*set = set.Minus(holes)
	}
	return r
}

// Plus returns all that either record holds.
func (r Record) Plus(other Record) Record {
	for i, set := range r.Sets() {
		if more := *other.Sets()[i]; len(more) > 0 {
			*set = Merge(slices.Concat(*set, more))
		}
	}
	return r
}

// Known returns the time in which the record tells whether the owner was there.
func (r Record) Known() Spans { return Merge(slices.Concat(r.Presences, r.Watched)) }

// Machine returns the record as a trace gives it. Its gaps reach at least to
// until, unless that is zero.
func (r Record) Machine(name string, until time.Time) Machine {
	extent := Extent(r.Presences, r.Watched, r.Gaps)
	if !extent.Empty() {
		extent.End = Later(extent.End, until)
	}
	return Machine{name, r.Presences, Spans{}.Append(extent).Minus(r.Watched).Minus(r.Presences)}
}

// Always is all the time that a record can hold.
func Always() Span {
	return Span{time.Unix(1, 0), time.Date(2250, 1, 1, 0, 0, 0, 0, time.UTC)}
}

// MostAhead is how far in the future a presence may lie. It allows for a clock that is
// set to the wrong zone.
const MostAhead = Day

// Extract is all that a record holds in a window. Adding it to a copy brings the copy
// up to date, however often that is done.
type Extract struct {
	// From starts the window, and Until ends it. With a zero Until it has no end.
	From  time.Time `json:"from"`
	Until time.Time `json:"until,omitzero"`
	// Begins is set if the record holds nothing before From.
	Begins bool `json:"begins,omitempty"`
	// Serial numbers the record's extracts. With those up to the one numbered After,
	// this one holds every change that lies before Until.
	Serial int64 `json:"serial,omitempty"`
	After  int64 `json:"after,omitempty"`
	Record
	// Seed is a past that the record's agent did not watch. It comes with Begins, and
	// may lie outside the window.
	Seed Record `json:"seed,omitzero"`
}

// Continues reports whether a copy that was whole up to the extract numbered last
// is still whole once it has this one.
func (e Extract) Continues(last int64) bool {
	return e.Begins || e.After <= last && last <= e.Serial && last > 0
}

// Window returns the span that the extract answers for.
func (e Extract) Window() Span {
	if e.Until.IsZero() {
		return Span{e.From, Always().End}
	}
	return Span{e.From, e.Until}
}

// Check refuses an extract that no record could have given.
func (e Extract) Check() error {
	window := e.Window()
	if window.Empty() || !Always().Covers(window) {
		return errors.New("the window of history is empty, or lies outside the years 1970 to 2249")
	}
	return cmp.Or(e.check(window), e.Seed.check(Always()))
}

func (r Record) check(window Span) error {
	for _, set := range r.Sets() {
		var last time.Time
		for _, span := range *set {
			if span.Empty() || !span.Start.After(last) || !window.Covers(span) {
				return errors.New("the spans of history must be in order, apart from each other, and inside their window")
			}
			last = span.End
		}
	}
	return nil
}
