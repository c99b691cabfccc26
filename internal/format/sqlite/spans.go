package sqlite

import (
	"database/sql"
	"slices"
	"time"

	"sublet/internal/model/timeline"
)

// Querier runs statements, in a transaction.
type Querier interface {
	Exec(query string, args ...any) (sql.Result, error)
	Query(query string, args ...any) (*sql.Rows, error)
	QueryRow(query string, args ...any) *sql.Row
}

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
func (s SpanSet) query(tx Querier, window timeline.Span, limit int) (timeline.Spans, error) {
	rows, err := tx.Query("SELECT start_ns, end_ns "+touching+" ORDER BY start_ns LIMIT ?5",
		s.machine, s.kind, window.Start.UnixNano(), window.End.UnixNano(), limit)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var spans timeline.Spans
	for rows.Next() {
		var start, end int64
		if err := rows.Scan(&start, &end); err != nil {
			return nil, err
		}
		spans = spans.Append(timeline.Span{Start: time.Unix(0, start), End: time.Unix(0, end)})
	}
	return spans, rows.Err()
}

// rewrite replaces the rows near a window by what change makes of them.
func (s SpanSet) rewrite(tx Querier, near timeline.Span, change func(timeline.Spans) timeline.Spans) error {
	if near.Empty() {
		return nil
	}
	old, err := s.query(tx, near, NoLimit)
	if err != nil {
		return err
	}
	changed := change(old)
	sameStart := func(a, b timeline.Span) bool { return a.Start.Equal(b.Start) }
	if !slices.EqualFunc(old, changed, sameStart) && len(old) > 0 {
		if _, err := tx.Exec("DELETE "+touching, s.machine, s.kind, near.Start.UnixNano(), near.End.UnixNano()); err != nil {
			return err
		}
		old = nil
	}
	for i, span := range changed {
		if old != nil && old[i].End.Equal(span.End) {
			continue
		}
		_, err := tx.Exec("INSERT OR REPLACE INTO spans VALUES (?, ?, ?, ?)", s.machine, s.kind, span.Start.UnixNano(), span.End.UnixNano())
		if err != nil {
			return err
		}
	}
	return nil
}

// Add merges spans into the set.
func (s SpanSet) Add(tx Querier, spans timeline.Spans) error {
	return s.rewrite(tx, timeline.Extent(spans), func(old timeline.Spans) timeline.Spans { return timeline.Merge(slices.Concat(old, spans)) })
}

// Replace makes spans all that the set holds in a window.
func (s SpanSet) Replace(tx Querier, window timeline.Span, spans timeline.Spans) error {
	return s.rewrite(tx, window, func(old timeline.Spans) timeline.Spans {
		return timeline.Merge(append(old.Minus(timeline.Spans{window}), spans...))
	})
}

// Read returns the record within a window, with at most limit spans in a set.
func (sets RecordSets) Read(tx Querier, window timeline.Span, limit int) (record timeline.Record, err error) {
	for i, spans := range record.Sets() {
		if *spans, err = sets[i].query(tx, window, limit); err != nil {
			return record, err
		}
	}
	return record, nil
}

// Add merges a record into the sets.
func (sets RecordSets) Add(tx Querier, record timeline.Record) error {
	for i, spans := range record.Sets() {
		if err := sets[i].Add(tx, *spans); err != nil {
			return err
		}
	}
	return nil
}

// Erase removes a window from every set.
func (sets RecordSets) Erase(tx Querier, window timeline.Span) error {
	for _, set := range sets {
		if err := set.Replace(tx, window, nil); err != nil {
			return err
		}
	}
	return nil
}

// ReadFirst returns as much of a window as has at most limit spans in a set, and where
// that ends. The time is zero if it is all.
func (sets RecordSets) ReadFirst(tx Querier, window timeline.Span, limit int) (record timeline.Record, until time.Time, err error) {
	// One span may only touch the window, and one more shows where to cut.
	record, err = sets.Read(tx, window, limit+2)
	record = record.Clip(window)
	for _, set := range record.Sets() {
		if len(*set) > limit {
			window.End = timeline.Earlier(window.End, (*set)[limit].Start)
			until = window.End
		}
	}
	return record.Clip(window), until, err
}
