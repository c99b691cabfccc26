package store

import (
	"cmp"
	"database/sql"
	"time"

	"sublet/internal/timeline"
)

// Parcel is the next part of the history that a hub should hear.
type Parcel struct {
	// Extract is nil if there is nothing to send.
	Extract *timeline.Extract
	// Forgotten is when the owner erased the history, until the hub has done so too.
	// Erased is the same, for good.
	Forgotten, Erased time.Time
}

// More reports whether another parcel is waiting behind this one.
func (p Parcel) More() bool { return p.Extract != nil && !p.Extract.Until.IsZero() }

// markChanged notes that the history differs, from a time on, from what was sent.
// A zero time means that nothing changed.
func markChanged(tx querier, from time.Time) error {
	if from.IsZero() {
		return nil
	}
	_, err := tx.Exec("UPDATE outbox SET changed_ns = ?1 WHERE changed_ns = 0 OR changed_ns > ?1", instant{&from})
	return err
}

// Unsent returns what has changed since the last parcel that was Sent, with at
// most limit spans of each kind.
func (s *Store) Unsent(limit int) (parcel Parcel, err error) {
	err = s.db.transact(func(tx *sql.Tx) error {
		var (
			from, sending time.Time
			serial, after int64
		)
		err := tx.QueryRow("SELECT changed_ns, sending_ns, forgotten_ns, erased_ns, serial + 1, acknowledged FROM outbox").
			Scan(instant{&from}, instant{&sending}, instant{&parcel.Forgotten}, instant{&parcel.Erased}, &serial, &after)
		switch {
		case err != nil:
			return err
		case !parcel.Forgotten.IsZero():
			// The hub will erase all that it has, also what came after the forgetting.
			from = timeline.Always().Start
		case !sending.IsZero():
			from = timeline.Earlier(cmp.Or(from, sending), sending)
		case from.IsZero():
			return nil
		}
		if parcel.Extract, err = extract(tx, from, limit); err != nil || parcel.Extract == nil {
			return err
		}
		parcel.Extract.Serial, parcel.Extract.After = serial, after
		_, err = tx.Exec("UPDATE outbox SET changed_ns = 0, sending_ns = ?, serial = ?", instant{&from}, serial)
		return err
	})
	return parcel, err
}

// extract returns the history from a time on, or nil if the agent has recorded none.
func extract(tx querier, from time.Time, limit int) (*timeline.Extract, error) {
	first, err := setsOf(ownRecord).read(tx, timeline.Always(), 1)
	if err != nil || first.Extent().Empty() {
		return nil, err
	}
	start := first.Extent().Start
	e := timeline.Extract{From: timeline.Later(from, start), Begins: !from.After(start)}
	if e.Record, e.Until, err = setsOf(ownRecord).readFirst(tx, e.Window(), limit); err == nil && e.Begins {
		e.Seed, _, err = setsOf(seedRecord).readFirst(tx, timeline.Always(), limit)
	}
	return &e, err
}

// readFirst returns as much of a window as has at most limit spans in a set, and where
// that ends. The time is zero if it is all.
func (sets recordSets) readFirst(tx querier, window timeline.Span, limit int) (record timeline.Record, until time.Time, err error) {
	// One span may only touch the window, and one more shows where to cut.
	record, err = sets.read(tx, window, limit+2)
	record = record.Clip(window)
	for _, set := range record.Sets() {
		if len(*set) > limit {
			window.End = timeline.Earlier(window.End, (*set)[limit].Start)
			until = window.End
		}
	}
	return record.Clip(window), until, err
}

// Sent notes that the hub has stored the latest parcel. If its copy is not whole,
// all of the history is sent again.
func (s *Store) Sent(parcel Parcel, whole bool) error {
	var rest time.Time
	if !whole {
		rest = timeline.Always().Start
	} else if parcel.More() {
		rest = parcel.Extract.Until
	}
	_, err := s.db.Exec("UPDATE outbox SET sending_ns = ?, acknowledged = serial, forgotten_ns = iif(forgotten_ns = ?, 0, forgotten_ns)",
		instant{&rest}, instant{&parcel.Forgotten})
	return s.db.explain(err)
}

// Forget erases the history and the counts of returns, also from the free pages
// of the file and from its log. It keeps the journal and the wishes.
func (s *Store) Forget(now time.Time) error {
	err := s.db.transact(func(tx *sql.Tx) error {
		_, err := tx.Exec(`UPDATE outbox SET changed_ns = 0, sending_ns = 0, forgotten_ns = ?1, erased_ns = ?1;
			DELETE FROM spans;
			UPDATE memo SET disturbed_today = 0, last_disturbed_ns = 0, returns = 0, predicted = 0, unused_returns = 0, unused_predicted = 0`,
			instant{&now})
		return err
	})
	if err != nil {
		return err
	}
	_, err = s.db.Exec(purgeLog)
	return s.db.explain(err)
}
