package sqlite

import (
	"slices"
	"time"

	"sublet/internal/model/timeline"
)

// SpanSet names one set of instants in the spans table.
type SpanSet struct {
	machine int64
	kind    string
}

// The sets of the machine whose agent keeps the history.
var (
	PresenceSpans = SpanSet{kind: "presence"}
	WatchedSpans  = SpanSet{kind: "watched"}
	GapSpans      = SpanSet{kind: "gap"}
	LentSpans     = SpanSet{kind: "lent"}
	OfferedSpans  = SpanSet{kind: "offered"}
)

// RecordSets are one machine's sets, in the order of timeline.Record.Sets.
type RecordSets []SpanSet

// SetsOf returns the sets of the machine with that number.
func SetsOf(machine int64) RecordSets {
	sets := RecordSets{PresenceSpans, WatchedSpans, GapSpans, LentSpans, OfferedSpans}
	for i := range sets {
		sets[i].machine = machine
	}
	return sets
}

// touching selects the rows of a set that overlap or touch ?3 to ?4. The inner
// query lets the key bound the scan from both sides.
const touching = `FROM spans WHERE machine = ?1 AND kind = ?2 AND start_ns <= ?4 AND end_ns >= ?3
	AND start_ns >= coalesce((SELECT max(start_ns) FROM spans WHERE machine = ?1 AND kind = ?2 AND start_ns <= ?3), ?3)`

// NoLimit is SQLite's LIMIT for all rows.
const NoLimit = -1

// query returns the first spans that overlap or touch a window, uncut.
func (s SpanSet) query(tx *Tx, window timeline.Span, limit int) (spans timeline.Spans) {
	var start, end int64
	for range tx.Rows([]any{&start, &end}, "SELECT start_ns, end_ns "+touching+" ORDER BY start_ns LIMIT ?5",
		s.machine, s.kind, window.Start.UnixNano(), window.End.UnixNano(), limit) {
		spans = spans.Append(timeline.Span{Start: time.Unix(0, start), End: time.Unix(0, end)})
	}
	return spans
}

// rewrite replaces the rows near a window by what change makes of them.
func (s SpanSet) rewrite(tx *Tx, near timeline.Span, change func(timeline.Spans) timeline.Spans) {
	if near.Empty() {
		return
	}
	old := s.query(tx, near, NoLimit)
	changed := change(old)
	sameStart := func(a, b timeline.Span) bool { return a.Start.Equal(b.Start) }
	if !slices.EqualFunc(old, changed, sameStart) && len(old) > 0 {
		tx.Exec("DELETE "+touching, s.machine, s.kind, near.Start.UnixNano(), near.End.UnixNano())
		old = nil
	}
	for i, span := range changed {
		if old == nil || !old[i].End.Equal(span.End) {
			tx.Exec("INSERT OR REPLACE INTO spans VALUES (?, ?, ?, ?)", s.machine, s.kind, span.Start.UnixNano(), span.End.UnixNano())
		}
	}
}

// Add merges spans into the set.
func (s SpanSet) Add(tx *Tx, spans timeline.Spans) {
	s.rewrite(tx, timeline.Extent(spans), func(old timeline.Spans) timeline.Spans { return timeline.Merge(slices.Concat(old, spans)) })
}

// Erase removes a window from the set.
func (s SpanSet) Erase(tx *Tx, window timeline.Span) {
	s.rewrite(tx, window, func(old timeline.Spans) timeline.Spans { return timeline.Merge(old.Minus(timeline.Spans{window})) })
}

// Read returns the record within a window, with at most limit spans in a set.
func (sets RecordSets) Read(tx *Tx, window timeline.Span, limit int) (record timeline.Record) {
	for i, spans := range record.Sets() {
		*spans = sets[i].query(tx, window, limit)
	}
	return record
}

// Add merges a record into the sets.
func (sets RecordSets) Add(tx *Tx, record timeline.Record) {
	for i, spans := range record.Sets() {
		sets[i].Add(tx, *spans)
	}
}

// Erase removes a window from every set.
func (sets RecordSets) Erase(tx *Tx, window timeline.Span) {
	for _, set := range sets {
		set.Erase(tx, window)
	}
}

// ReadFirst returns as much of a window as has at most limit spans in a set, and where
// that ends. The time is zero if it is all.
func (sets RecordSets) ReadFirst(tx *Tx, window timeline.Span, limit int) (record timeline.Record, until time.Time) {
	// One span may only touch the window, and one more shows where to cut.
	record = sets.Read(tx, window, limit+2).Clip(window)
	for _, set := range record.Sets() {
		if len(*set) > limit {
			window.End = timeline.Earlier(window.End, (*set)[limit].Start)
			until = window.End
		}
	}
	return record.Clip(window), until
}
