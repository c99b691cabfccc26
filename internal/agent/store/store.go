// Package store keeps one machine's history, and what its agent must remember, in
// SQLite in the state folder.
package store

import (
	"embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"sublet/internal/format/sqlite"
	"sublet/internal/host/statefile"
	"sublet/internal/model/lease"
	"sublet/internal/model/timeline"
)

//go:embed schema/*.sql
var historySteps embed.FS

const (
	// HistoryFile is the name of a machine's database in its state folder.
	HistoryFile = "history.db"
	// historyID spells "sblt".
	historyID = 0x73626c74
)

// Store is an open history. It is safe for concurrent use, also by several
// processes.
type Store struct{ db *sqlite.DB }

// Exists reports whether the folder may hold a history.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, HistoryFile))
	return !errors.Is(err, fs.ErrNotExist)
}

// IsForeign reports whether the folder holds a history that this user may not
// read. The process must not have it open, because closing any descriptor of a
// file drops the process's locks on it.
func IsForeign(dir string) bool {
	file, err := os.Open(filepath.Join(dir, HistoryFile))
	if err == nil {
		_ = file.Close()
	}
	return errors.Is(err, fs.ErrPermission)
}

// Open opens the history in a state folder, and makes both if need be. A file
// that is damaged, or of a newer format, is refused and left untouched.
func Open(dir string) (*Store, error) { return open(dir, "normal") }

// OpenBriefly is Open for a command that soon closes the history. It can read
// from a full disk: holding the file alone, SQLite needs no index file beside it.
func OpenBriefly(dir string) (*Store, error) {
	s, err := Open(dir)
	if errors.Is(err, sqlite.ErrUnwritable) {
		if alone, again := open(dir, "exclusive"); again == nil {
			return alone, nil
		}
	}
	return s, err
}

func open(dir, locking string) (*Store, error) {
	if err := statefile.MakeFolder(dir); err != nil {
		return nil, err
	}
	db, err := sqlite.Open(filepath.Join(dir, HistoryFile), sqlite.Schema{ID: historyID, Steps: historySteps}, locking)
	if err != nil {
		return nil, err
	}
	return &Store{db}, nil
}

// Close closes the history.
func (s *Store) Close() error { return s.db.Explain(s.db.Close()) }

// LeaseSpan is a lease, or the part of one that has passed.
type LeaseSpan struct {
	timeline.Span
	// Offered is set if there was no guest to take it.
	Offered bool
}

// Batch is what the agent has to store. Storing it twice does no harm.
type Batch struct {
	// Segments are in the order in which they were recorded.
	Segments []timeline.Segment
	Leases   []LeaseSpan
	// State and Overrides each replace what is stored, unless they are nil.
	State     *SavedState
	Overrides lease.UserOverrides
}

// Add appends a later batch. What carries straight on is joined, so a batch
// that waits for a full disk stays small.
func (b *Batch) Add(later Batch) {
	for _, next := range later.Segments {
		if n := len(b.Segments) - 1; n >= 0 && b.Segments[n].Kind == next.Kind && b.Segments[n].End.Equal(next.Start) {
			b.Segments[n].End = next.End
		} else {
			b.Segments = append(b.Segments, next)
		}
	}
	for _, next := range later.Leases {
		if n := len(b.Leases) - 1; n >= 0 && b.Leases[n].Offered == next.Offered && b.Leases[n].End.Equal(next.Start) {
			b.Leases[n].End = next.End
		} else {
			b.Leases = append(b.Leases, next)
		}
	}
	if later.State != nil {
		b.State = later.State
	}
	if later.Overrides != nil {
		b.Overrides = later.Overrides
	}
}

// Write stores all of a batch, or none of it.
func (s *Store) Write(batch Batch) error {
	return s.db.Transact(func(tx *sqlite.Tx) {
		for _, segment := range batch.Segments {
			record(tx, segment)
		}
		for _, part := range batch.Leases {
			kind := sqlite.LentSpans
			if part.Offered {
				kind = sqlite.OfferedSpans
			}
			kind.Add(tx, timeline.Spans{}.Append(part.Span))
		}
		markChanged(tx, batch.start())
		if batch.Overrides != nil {
			writeOverrides(tx, batch.Overrides)
		}
		if batch.State != nil {
			batch.State.write(tx)
		}
	})
}

// start returns the first instant of history in the batch, or zero if it has none.
func (b *Batch) start() time.Time {
	var all []timeline.Span
	for _, segment := range b.Segments {
		all = append(all, segment.Span)
	}
	for _, part := range b.Leases {
		all = append(all, part.Span)
	}
	return timeline.Extent(timeline.Merge(all)).Start
}

func record(tx *sqlite.Tx, segment timeline.Segment) {
	spans := timeline.Spans{}.Append(segment.Span)
	switch segment.Kind {
	case timeline.Presence:
		sqlite.PresenceSpans.Add(tx, spans)
	case timeline.Absence:
		sqlite.WatchedSpans.Add(tx, spans)
	default:
		// When a clock is set back, time that was watched becomes a gap.
		sqlite.WatchedSpans.Erase(tx, segment.Span)
		sqlite.GapSpans.Add(tx, spans)
	}
}

// Import adds a machine's trace to the history. Between its first and last
// presence, whatever is not one of its gaps becomes known.
func (s *Store) Import(machine timeline.Machine) error {
	return s.Add(timeline.RecordOf(machine, timeline.Extent(machine.Presences)))
}

// Add adds a record to the history.
func (s *Store) Add(record timeline.Record) error {
	return s.db.Transact(func(tx *sqlite.Tx) {
		ownRecord.Add(tx, record)
		markChanged(tx, record.Extent().Start)
	})
}

// Seed starts a new history from a past that is only a guess, or may be another
// machine's. A hub takes from it only what it does not know.
func (s *Store) Seed(record timeline.Record) error {
	return s.db.Transact(func(tx *sqlite.Tx) { seedRecord.Add(tx, record) })
}

// Record returns everything recorded, imported or seeded.
func (s *Store) Record() (record timeline.Record, err error) {
	err = s.db.Look(func(tx *sqlite.Tx) {
		own := ownRecord.Read(tx, timeline.Always(), sqlite.NoLimit)
		record = own.Plus(seedRecord.Read(tx, timeline.Always(), sqlite.NoLimit))
	})
	return record, err
}

// History returns the record as a machine with no name. Its gaps reach at least
// to until, unless that is zero.
func (s *Store) History(until time.Time) (timeline.Machine, error) {
	record, err := s.Record()
	return record.Machine("", until), err
}

// Harvest is how long a machine has been lent to guests, and on offer with none.
type Harvest struct {
	Lent, Offered time.Duration
	// Since is the start of the first lease, or zero.
	Since time.Time
}

// Harvest sums up the leases.
func (s *Store) Harvest() (Harvest, error) {
	record, err := s.Record()
	return Harvest{record.Lent.Duration(), record.Offered.Duration(), timeline.Extent(record.Lent, record.Offered).Start}, err
}

const (
	// LockFile is the file in a state folder that Lock locks.
	LockFile = "agent.lock"
	// StandbyFile is locked by each agent that waits for a run, or for another agent, to end.
	StandbyFile = "standby.lock"
)

// Lock makes the caller the only writer of the folder's saved state, until it calls
// the function returned or dies. It does not wait.
func Lock(dir string) (unlock func(), err error) { return statefile.LockFolder(dir, LockFile) }

// An agent's history holds two records, under these numbers.
var ownRecord, seedRecord = sqlite.SetsOf(0), sqlite.SetsOf(1)
