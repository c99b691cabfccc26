package store

import (
	"cmp"
	"time"

	"sublet/internal/format/sqlite"
	"sublet/internal/model/timeline"
)

// Upload is the next part of the history that a hub has yet to receive.
type Upload struct {
	// Extract is nil if there is nothing to send.
	Extract *timeline.Extract
	// Forgotten is when the owner erased the history, and is zero once the hub has done
	// so too. Erased is the same time, but stays set.
	Forgotten, Erased time.Time
}

// More reports whether another upload is waiting behind this one.
func (p Upload) More() bool { return p.Extract != nil && !p.Extract.Until.IsZero() }

// markChanged notes that the history differs, from a time on, from what was sent.
// A zero time means that nothing changed.
func markChanged(tx *sqlite.Tx, from time.Time) {
	if !from.IsZero() {
		tx.Exec("UPDATE outbox SET changed_ns = ?1 WHERE changed_ns = 0 OR changed_ns > ?1", sqlite.Instant{Time: &from})
	}
}

// Unsent returns what has changed since the last upload that was Sent, with at
// most limit spans of each kind.
func (s *Store) Unsent(limit int) (upload Upload, err error) {
	err = s.db.Transact(func(tx *sqlite.Tx) {
		var (
			from, sending time.Time
			serial, after int64
		)
		tx.Get([]any{sqlite.Instant{Time: &from}, sqlite.Instant{Time: &sending}, sqlite.Instant{Time: &upload.Forgotten}, sqlite.Instant{Time: &upload.Erased}, &serial, &after},
			"SELECT changed_ns, sending_ns, forgotten_ns, erased_ns, serial + 1, acknowledged FROM outbox")
		switch {
		case !upload.Forgotten.IsZero():
			// The hub will erase all that it has, also what came after the forgetting.
			from = timeline.Always().Start
		case !sending.IsZero():
			from = timeline.Earlier(cmp.Or(from, sending), sending)
		case from.IsZero():
			return
		}
		if upload.Extract = extract(tx, from, limit); upload.Extract != nil {
			upload.Extract.Serial, upload.Extract.After = serial, after
			tx.Exec("UPDATE outbox SET changed_ns = 0, sending_ns = ?, serial = ?", sqlite.Instant{Time: &from}, serial)
		}
	})
	return upload, err
}

// extract returns the history from a time on, or nil if the agent has recorded none.
func extract(tx *sqlite.Tx, from time.Time, limit int) *timeline.Extract {
	first := ownRecord.Read(tx, timeline.Always(), 1).Extent()
	if first.Empty() {
		return nil
	}
	e := timeline.Extract{From: timeline.Later(from, first.Start), Begins: !from.After(first.Start)}
	e.Record, e.Until = ownRecord.ReadFirst(tx, e.Window(), limit)
	if e.Begins {
		e.Seed, _ = seedRecord.ReadFirst(tx, timeline.Always(), limit)
	}
	return &e
}

// Sent notes that the hub has stored the latest upload. If its copy is not whole,
// all of the history is sent again.
func (s *Store) Sent(upload Upload, whole bool) error {
	var rest time.Time
	if !whole {
		rest = timeline.Always().Start
	} else if upload.More() {
		rest = upload.Extract.Until
	}
	_, err := s.db.Exec("UPDATE outbox SET sending_ns = ?, acknowledged = serial, forgotten_ns = iif(forgotten_ns = ?, 0, forgotten_ns)",
		sqlite.Instant{Time: &rest}, sqlite.Instant{Time: &upload.Forgotten})
	return s.db.Explain(err)
}

// Forget erases the history and the counts of returns, also from the free pages
// of the file and from its log. It keeps the journal and the overrides.
func (s *Store) Forget(now time.Time) error {
	err := s.db.Transact(func(tx *sqlite.Tx) {
		tx.Exec(`UPDATE outbox SET changed_ns = 0, sending_ns = 0, forgotten_ns = ?1, erased_ns = ?1;
			DELETE FROM spans;
			UPDATE memo SET disturbed_today = 0, last_disturbed_ns = 0, returns = 0, predicted = 0, unused_returns = 0, unused_predicted = 0`,
			sqlite.Instant{Time: &now})
	})
	if err != nil {
		return err
	}
	_, err = s.db.Exec(sqlite.PurgeLog)
	return s.db.Explain(err)
}
