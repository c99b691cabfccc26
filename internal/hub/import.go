package hub

import (
	"cmp"
	"time"

	"sublet/internal/format/presence"
	"sublet/internal/hub/store"
	"sublet/internal/model/timeline"
)

// Import is a trace to add to the hub.
type Import struct {
	Trace timeline.Trace
	// Zone is that of the trace's times. A room takes it by ZoneName or, if that is empty,
	// as the offset at the trace's end.
	Zone     *time.Location
	ZoneName string
	// Room takes every new machine. If it is empty, each one's name gives its room.
	Room string
	// EvenErased lets in the history that somebody has erased.
	EvenErased bool
}

// Check refuses a name that no machine can have, and history that has yet to happen.
func (i Import) Check(now time.Time) error {
	for _, m := range i.Trace {
		if err := CheckName(m.Name); err != nil {
			return err
		}
		if err := presence.CheckNotAhead(m, now, i.Zone); err != nil {
			return err
		}
	}
	return nil
}

// RoomZone returns the zone that the import offers to its rooms.
func (i Import) RoomZone() string {
	return cmp.Or(i.ZoneName, i.Trace.Extent().End.In(i.Zone).Format("-07:00"))
}

func (i Import) roomOf(machine string) string { return cmp.Or(i.Room, timeline.Room(machine)) }

// Imported sums up an import.
type Imported struct {
	Machines  int `json:"machines"`
	Rooms     int `json:"rooms"`
	Presences int `json:"presences"`
	timeline.Span
	// Withheld names the machines of which erased history was left out.
	Withheld []string `json:"withheld,omitempty"`
}

// Import adds a trace's machines and history. Importing twice is the same as once.
func (a *Admin) Import(i Import) (done Imported, err error) {
	if err := i.Check(a.now()); err != nil {
		return done, refuse(Invalid, "%v", err)
	}
	rooms := map[string]bool{}
	for _, m := range i.Trace {
		rooms[i.roomOf(m.Name)] = true
		done.Presences += len(m.Presences)
	}
	done.Machines, done.Rooms, done.Span = len(i.Trace), len(rooms), i.Trace.Extent().In(i.Zone)
	done.Withheld, err = a.store.Import(i.Trace, store.Import{RoomOf: i.roomOf, Zone: i.RoomZone(), At: a.now(), EvenErased: i.EvenErased})
	return done, err
}

// Export returns the history of the named machine, or of all if the name is empty.
func (a *Admin) Export(name string) (timeline.Trace, error) {
	trace, err := a.store.Trace(name, a.now())
	return trace, explainMissing(err, name)
}

// explainMissing turns the store's ErrNotFound for a machine into a refusal.
func explainMissing(err error, machine string) error {
	return translate(err, store.ErrNotFound, refuse(NotFound, "the hub has no machine %q", machine))
}
