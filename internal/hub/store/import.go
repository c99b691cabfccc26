package store

import (
	"time"

	"sublet/internal/format/sqlite"
	"sublet/internal/model/timeline"
)

// SQLite keeps no queue of writers: one that waits looks again every 100 ms. So an
// import writes for importTurn, and then leaves a running hub the lock for importRest.
const importTurn, importRest = 400 * time.Millisecond, 150 * time.Millisecond

// Import says what to do with a trace.
type Import struct {
	// RoomOf gives a new machine's room. Nil is timeline.Room.
	RoomOf func(machine string) string
	// Zone is a name, or else an offset such as +01:00.
	Zone string
	At   time.Time
	// EvenErased lets in the history that somebody has erased.
	EvenErased bool
}

// Import adds a trace to the machines' histories, and names those of which it left
// erased history out. Importing twice is the same as once, so an import that failed
// half way can be repeated.
func (f *Fleet) Import(trace timeline.Trace, how Import) (withheld []string, err error) {
	if how.RoomOf == nil {
		how.RoomOf = timeline.Room
	}
	covered, rooms := trace.Extent(), map[string]bool{}
	importSome := func(tx *sqlite.Tx) {
		for began := time.Now(); len(trace) > 0 && time.Since(began) < importTurn && !tx.Failed(); trace = trace[1:] {
			machine := addMachine(tx, trace[0].Name, how.RoomOf(trace[0].Name))
			last, record := lastErasure(tx, machine.Name), timeline.RecordOf(trace[0], covered)
			if !how.EvenErased && last.Name != "" && record.Extent().Start.Before(last.since().Start) {
				record, withheld = record.Clip(last.since()), append(withheld, machine.Name)
			}
			rooms[machine.Room] = true
			sqlite.SetsOf(machine.ID).Add(tx, record)
			tx.Exec("UPDATE machines SET imported_ns = ?, trace_end_ns = max(trace_end_ns, ?) WHERE id = ?",
				sqlite.Instant{Time: &how.At}, sqlite.Instant{Time: &covered.End}, machine.ID)
		}
	}
	for len(trace) > 0 {
		if err := f.commits.do(importSome); err != nil {
			return nil, err
		}
		if len(trace) > 0 {
			time.Sleep(importRest)
		}
	}
	return withheld, f.edit(func(tx *sqlite.Tx) {
		for room := range rooms {
			offerZone(tx, room, how.Zone)
		}
	})
}

// offerZone gives a room a trace's zone, unless it has as good a one. An offset knows
// nothing of summer time, so a name replaces it, and a room with agents keeps theirs.
func offerZone(tx *sqlite.Tx, room, zone string) {
	switch {
	case zone == "":
	case zone[0] == '+' || zone[0] == '-':
		tx.Exec(`UPDATE rooms SET zone = ?2 WHERE name = ?1 AND zone = ''
			AND NOT EXISTS (SELECT 1 FROM machines WHERE room = ?1 AND status != '')`, room, zone)
	default:
		tx.Exec("UPDATE rooms SET zone = ?2 WHERE name = ?1 AND substr(zone, 1, 1) IN ('', '+', '-')", room, zone)
	}
}
