package store

import (
	"database/sql"
	"strings"
	"time"

	"sublet/internal/format/sqlite"
)

// Memo is what the agent must still know after a restart.
type Memo struct {
	// Disturbed counts the disturbed returns on the day of LastDisturbed.
	Disturbed     int
	LastDisturbed time.Time
	// Returns counts all returns from an absence with a lease, and Predicted
	// those that were not disturbed.
	Returns, Predicted int
	// UnusedReturns and UnusedPredicted count those of them from an absence in which
	// nothing ran.
	UnusedReturns, UnusedPredicted int
	// LoanSince is the journal: when the snapshot was taken of a loan that has
	// not been undone. It is zero if there is none.
	LoanSince time.Time
	// ReadRate is the speed of the last sizeable restore, in bytes a second,
	// and Release how long the guest then took to give its memory back.
	ReadRate float64
	Release  time.Duration
}

const memoColumns = `disturbed_today, last_disturbed_ns, returns, predicted, unused_returns, unused_predicted,
	loan_since_ns, read_bytes_per_s, release_ns`

// fields returns pointers in the order of memoColumns, for reading or writing.
func (m *Memo) fields() []any {
	return []any{
		&m.Disturbed, sqlite.Instant{&m.LastDisturbed}, &m.Returns, &m.Predicted, &m.UnusedReturns, &m.UnusedPredicted,
		sqlite.Instant{&m.LoanSince}, &m.ReadRate, &m.Release,
	}
}

// Memo returns the stored memo.
func (s *Store) Memo() (Memo, error) {
	var m Memo
	err := s.db.QueryRow("SELECT " + memoColumns + " FROM memo").Scan(m.fields()...)
	return m, s.db.Explain(err)
}

func (m *Memo) write(tx *sql.Tx) error {
	fields := m.fields()
	_, err := tx.Exec("UPDATE memo SET ("+memoColumns+") = (?"+strings.Repeat(", ?", len(fields)-1)+")", fields...)
	return err
}
