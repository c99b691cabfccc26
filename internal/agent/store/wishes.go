package store

import (
	"database/sql"

	"sublet/internal/format/sqlite"
	"sublet/internal/model/lease"
)

const wishColumns = "uid, paused, paused_until_ns, left_at_ns, back_at_ns, back_said_at_ns"

// wishFields returns pointers in the order of wishColumns.
func wishFields(user *int, w *lease.Wishes) []any {
	return []any{user, &w.Paused, sqlite.Instant{&w.PausedUntil}, sqlite.Instant{&w.LeftAt}, sqlite.Instant{&w.BackAt}, sqlite.Instant{&w.BackSaidAt}}
}

// Wishes returns each user's stored wishes.
func (s *Store) Wishes() (lease.Ledger, error) {
	rows, err := s.db.Query("SELECT " + wishColumns + " FROM wishes")
	if err != nil {
		return nil, s.db.Explain(err)
	}
	defer rows.Close()
	ledger := lease.Ledger{}
	for rows.Next() {
		var (
			user int
			w    lease.Wishes
		)
		if err := rows.Scan(wishFields(&user, &w)...); err != nil {
			return nil, s.db.Explain(err)
		}
		ledger[user] = w
	}
	return ledger, s.db.Explain(rows.Err())
}

func writeWishes(tx *sql.Tx, ledger lease.Ledger) error {
	if _, err := tx.Exec("DELETE FROM wishes"); err != nil {
		return err
	}
	for user, w := range ledger {
		if _, err := tx.Exec("INSERT INTO wishes ("+wishColumns+") VALUES (?, ?, ?, ?, ?, ?)", wishFields(&user, &w)...); err != nil {
			return err
		}
	}
	return nil
}
