package store

import (
	"database/sql"

	"sublet/internal/format/sqlite"
	"sublet/internal/model/lease"
	"sublet/internal/model/user"
)

const overrideColumns = "uid, paused, paused_until_ns, left_at_ns, back_at_ns, back_said_at_ns"

// overrideFields returns pointers in the order of overrideColumns.
func overrideFields(id *user.ID, o *lease.Overrides) []any {
	return []any{id, &o.Paused, sqlite.Instant{&o.PausedUntil}, sqlite.Instant{&o.LeftAt}, sqlite.Instant{&o.BackAt}, sqlite.Instant{&o.BackSaidAt}}
}

// Overrides returns each user's stored overrides.
func (s *Store) Overrides() (lease.UserOverrides, error) {
	rows, err := s.db.Query("SELECT " + overrideColumns + " FROM wishes")
	if err != nil {
		return nil, s.db.Explain(err)
	}
	defer rows.Close()
	overrides := lease.UserOverrides{}
	for rows.Next() {
		var (
			id user.ID
			o  lease.Overrides
		)
		if err := rows.Scan(overrideFields(&id, &o)...); err != nil {
			return nil, s.db.Explain(err)
		}
		overrides[id] = o
	}
	return overrides, s.db.Explain(rows.Err())
}

func writeOverrides(tx *sql.Tx, overrides lease.UserOverrides) error {
	if _, err := tx.Exec("DELETE FROM wishes"); err != nil {
		return err
	}
	for id, o := range overrides {
		if _, err := tx.Exec("INSERT INTO wishes ("+overrideColumns+") VALUES (?, ?, ?, ?, ?, ?)", overrideFields(&id, &o)...); err != nil {
			return err
		}
	}
	return nil
}
