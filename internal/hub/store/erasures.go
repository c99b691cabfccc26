package store

import (
	"database/sql"
	"encoding/hex"
	"errors"
	"time"

	"sublet/internal/format/sqlite"
	"sublet/internal/hubapi"
	"sublet/internal/model/timeline"
)

// erasureKind says what an erasure takes away.
type erasureKind string

const (
	revoked erasureKind = "revoked"
	// forgotten is a machine's history up to a time, and erased is all of it.
	forgotten erasureKind = "forgotten"
	erased    erasureKind = "erased"
	removed   erasureKind = "removed"
)

// erasure is a deletion or a revocation that must last, whatever is restored, reported or imported.
type erasure struct {
	Kind erasureKind `json:"kind"`
	// Name is a machine's, or a token's hash.
	Name string `json:"name"`
	At   int64  `json:"at_ns"`
	// Mark is when the owner erased the machine's own copy, by its clock. An agent
	// that reports the same mark holds nothing of what was erased.
	Mark int64 `json:"mark_ns,omitempty"`
}

func (e *erasure) fields() []any { return []any{&e.Name, &e.Kind, &e.At, &e.Mark} }

// lastErasure returns the zero value for a machine whose history was never erased.
func lastErasure(tx sqlite.Querier, machine string) (e erasure, err error) {
	err = tx.QueryRow("SELECT name, kind, at_ns, mark_ns FROM erasures WHERE name = ? AND kind != ? ORDER BY at_ns DESC LIMIT 1",
		machine, revoked).Scan(e.fields()...)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return e, err
}

// since returns the time after the erasure, whose history may be kept.
func (e erasure) since() timeline.Span {
	return timeline.Span{Start: time.Unix(0, e.At), End: timeline.Always().End}
}

func (e erasure) apply(tx sqlite.Querier) error {
	if err := exec(tx, "INSERT OR IGNORE INTO erasures VALUES (?, ?, ?, ?)", e.fields()...); err != nil {
		return err
	}
	switch e.Kind {
	case revoked:
		hash, _ := hex.DecodeString(e.Name)
		return exec(tx, "UPDATE tokens SET revoked_ns = ? WHERE hash = ? AND revoked_ns = 0", e.At, hash)
	case removed:
		return exec(tx, "DELETE FROM machines WHERE name = ?", e.Name)
	}
	machine, err := machineNamed(tx, e.Name)
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	window := timeline.Always()
	if e.Kind == forgotten {
		window.End = e.since().Start
	}
	if err := errors.Join(err, sqlite.SetsOf(machine.ID).Erase(tx, window)); err != nil {
		return err
	}
	return exec(tx, `UPDATE machines SET status = '', seen_ns = 0,
		imported_ns = iif(trace_end_ns > ?2, imported_ns, 0), trace_end_ns = iif(trace_end_ns > ?2, trace_end_ns, 0) WHERE id = ?1`,
		machine.ID, window.End.UnixNano())
}

// applyErasures carries out the erasures that choose returns, and adds them to the erasure log.
// It clears the free pages of the database and its write-ahead log of what they erased.
func (f *Fleet) applyErasures(choose func(sqlite.Querier) ([]erasure, error)) error {
	err := f.edit(func(tx sqlite.Querier) error {
		chosen, err := choose(tx)
		for _, e := range chosen {
			err = errors.Join(err, e.apply(tx))
		}
		if err != nil {
			return err
		}
		return f.writeErasureLog(tx)
	})
	if err != nil {
		return err
	}
	return f.commits.purgeWAL()
}

// revocations returns an erasure for each valid or expired token that a condition selects.
func revocations(tx sqlite.Querier, now time.Time, condition string, args ...any) ([]erasure, error) {
	return all(tx, func(e *erasure) []any {
		e.Kind, e.At = revoked, now.UnixNano()
		return []any{&e.Name}
	}, "SELECT lower(hex(hash)) FROM tokens WHERE revoked_ns = 0 AND "+condition, args...)
}

// Revoke ends a token. Doing so again changes nothing.
func (f *Fleet) Revoke(id int64, now time.Time) error {
	return f.applyErasures(func(tx sqlite.Querier) ([]erasure, error) { return revocations(tx, now, "id = ?", id) })
}

// Remove erases a machine with its history, and revokes its agent's tokens.
func (f *Fleet) Remove(name string, now time.Time) error {
	return f.applyErasures(func(tx sqlite.Querier) ([]erasure, error) {
		if _, err := machineNamed(tx, name); err != nil {
			return nil, err
		}
		tokens, err := revocations(tx, now, "name = ? AND role = ?", name, hubapi.Agent)
		return append(tokens, erasure{removed, name, now.UnixNano(), now.UnixNano()}), err
	})
}

// Erase erases a machine's history and its latest status. The machine stays in its
// room. The mark is that of its agent's reports, or now if the agent has kept its copy.
func (f *Fleet) Erase(name string, now, mark time.Time) error {
	return f.applyErasures(func(tx sqlite.Querier) ([]erasure, error) {
		_, err := machineNamed(tx, name)
		return []erasure{{erased, name, now.UnixNano(), sqlite.Nanos(mark)}}, err
	})
}

// Forget erases a machine's history up to a time, unless the fleet has heard of that
// mark before. It reports whether it had not.
func (f *Fleet) Forget(name string, until, mark time.Time) (news bool, err error) {
	err = f.lookups.QueryRow("SELECT NOT EXISTS (SELECT 1 FROM erasures WHERE name = ? AND mark_ns = ?)", name, sqlite.Nanos(mark)).Scan(&news)
	if err != nil || !news {
		return false, f.db.Explain(err)
	}
	return true, f.applyErasures(func(sqlite.Querier) ([]erasure, error) {
		return []erasure{{forgotten, name, until.UnixNano(), sqlite.Nanos(mark)}}, nil
	})
}
