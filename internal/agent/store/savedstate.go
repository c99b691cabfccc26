package store

import (
	"strings"
	"time"

	"sublet/internal/format/sqlite"
	"sublet/internal/model/lease"
	"sublet/internal/model/user"
)

// SavedState is what the agent must still know after a restart.
type SavedState struct {
	// Disturbed counts the disturbed returns on the day of LastDisturbed.
	Disturbed     int
	LastDisturbed time.Time
	// Returns counts all returns from an absence with a lease, and Predicted
	// those that were not disturbed.
	Returns, Predicted int
	// UnusedReturns and UnusedPredicted count those of them from an absence in which
	// nothing ran.
	UnusedReturns, UnusedPredicted int
	// LeaseSince is the journal: when the snapshot was taken of a lease that has
	// not been undone. It is zero if there is none.
	LeaseSince time.Time
	// ReadRate is the speed of the last sizeable restore, in bytes a second,
	// and Release how long the guest then took to give its memory back.
	ReadRate float64
	Release  time.Duration
}

const stateColumns = `disturbed_today, last_disturbed_ns, returns, predicted, unused_returns, unused_predicted,
	loan_since_ns, read_bytes_per_s, release_ns`

// fields returns pointers in the order of stateColumns, for reading or writing.
func (m *SavedState) fields() []any {
	return []any{
		&m.Disturbed, sqlite.Instant{Time: &m.LastDisturbed}, &m.Returns, &m.Predicted, &m.UnusedReturns, &m.UnusedPredicted,
		sqlite.Instant{Time: &m.LeaseSince}, &m.ReadRate, &m.Release,
	}
}

// SavedState returns the stored state.
func (s *Store) SavedState() (SavedState, error) {
	var m SavedState
	err := s.db.QueryRow("SELECT " + stateColumns + " FROM memo").Scan(m.fields()...)
	return m, s.db.Explain(err)
}

func (m *SavedState) write(tx *sqlite.Tx) {
	fields := m.fields()
	tx.Exec("UPDATE memo SET ("+stateColumns+") = (?"+strings.Repeat(", ?", len(fields)-1)+")", fields...)
}

const overrideColumns = "uid, paused, paused_until_ns, left_at_ns, back_at_ns, back_said_at_ns"

// overrideFields returns pointers in the order of overrideColumns.
func overrideFields(id *user.ID, o *lease.Overrides) []any {
	return []any{id, &o.Paused, sqlite.Instant{Time: &o.PausedUntil}, sqlite.Instant{Time: &o.LeftAt}, sqlite.Instant{Time: &o.BackAt}, sqlite.Instant{Time: &o.BackSaidAt}}
}

// Overrides returns each user's stored overrides.
func (s *Store) Overrides() (lease.UserOverrides, error) {
	overrides := lease.UserOverrides{}
	err := s.db.Look(func(tx *sqlite.Tx) {
		var (
			id user.ID
			o  lease.Overrides
		)
		for range tx.Rows(overrideFields(&id, &o), "SELECT "+overrideColumns+" FROM wishes") {
			overrides[id] = o
		}
	})
	return overrides, err
}

func writeOverrides(tx *sqlite.Tx, overrides lease.UserOverrides) {
	tx.Exec("DELETE FROM wishes")
	for id, o := range overrides {
		tx.Exec("INSERT INTO wishes ("+overrideColumns+") VALUES (?, ?, ?, ?, ?, ?)", overrideFields(&id, &o)...)
	}
}
