package store

import (
	"database/sql"
	"errors"
	"time"

	"sublet/internal/format/sqlite"
)

// Room is a group of machines that are forecast together.
type Room struct {
	Name string
	// Shared is set if no machine in it is one person's desk.
	Shared bool
	// Zone names the owners' time zone, and WakeTo is the address for wake-on-LAN.
	// Each is empty until it is known.
	Zone, WakeTo string
}

// Machine is the stored row of a machine.
type Machine struct {
	ID         int64
	Name, Room string
	// Instance tells apart two agents that report under one name.
	Instance string
	// Status is from the latest report, which came at Seen. It is empty if none has.
	Status string
	Seen   time.Time
	// Serial is that of the last extract with which the copy of the history was whole.
	Serial int64
	// Imported is when a trace that ends at TraceEnd was imported, or zero.
	Imported, TraceEnd time.Time
}

const machineColumns = "id, name, room, instance, status, seen_ns, serial, imported_ns, trace_end_ns"

func (m *Machine) fields() []any {
	return []any{&m.ID, &m.Name, &m.Room, &m.Instance, &m.Status, sqlite.Instant{&m.Seen}, &m.Serial, sqlite.Instant{&m.Imported}, sqlite.Instant{&m.TraceEnd}}
}

// Inventory is the fleet's rooms and machines at one generation, each in order of name.
type Inventory struct {
	Generation int64
	Rooms      []Room
	Machines   []Machine
}

// Inventory reads the rooms and machines.
func (f *Fleet) Inventory() (r Inventory, err error) {
	err = f.readers.Look(func(tx *sql.Tx) error {
		if err := tx.QueryRow("SELECT edition FROM fleet").Scan(&r.Generation); err != nil {
			return err
		}
		roomFields := func(r *Room) []any { return []any{&r.Name, &r.Shared, &r.Zone, &r.WakeTo} }
		if r.Rooms, err = all(tx, roomFields, "SELECT name, shared, zone, wake_to FROM rooms ORDER BY name"); err != nil {
			return err
		}
		r.Machines, err = all(tx, (*Machine).fields, "SELECT "+machineColumns+" FROM machines ORDER BY name")
		return err
	})
	return r, err
}

// SetRoom stores a room's settings, and makes the room if need be.
func (f *Fleet) SetRoom(room Room) error {
	return f.edit(func(tx sqlite.Querier) error {
		return exec(tx, `INSERT INTO rooms VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET shared = ?2, zone = ?3, wake_to = ?4`,
			room.Name, room.Shared, room.Zone, room.WakeTo)
	})
}

func addRoom(tx sqlite.Querier, name string) error {
	return exec(tx, "INSERT OR IGNORE INTO rooms (name) VALUES (?)", name)
}

// machineNamed returns ErrNotFound if there is none.
func machineNamed(tx sqlite.Querier, name string) (Machine, error) {
	return one(all(tx, (*Machine).fields, "SELECT "+machineColumns+" FROM machines WHERE name = ?", name))
}

// addMachine returns the machine of that name. A new one is put in room.
func addMachine(tx sqlite.Querier, name, room string) (Machine, error) {
	if known, err := machineNamed(tx, name); !errors.Is(err, ErrNotFound) {
		return known, err
	}
	if err := addRoom(tx, room); err != nil {
		return Machine{}, err
	}
	machine := Machine{Name: name, Room: room}
	err := tx.QueryRow("INSERT INTO machines (name, room) VALUES (?, ?) RETURNING id", name, room).Scan(&machine.ID)
	return machine, err
}

func moveMachine(tx sqlite.Querier, name, room string) error {
	if err := addRoom(tx, room); err != nil {
		return err
	}
	return found(tx.Exec("UPDATE machines SET room = ? WHERE name = ?", room, name))
}

// Move puts machines in a room: all of them, or none if one is ErrNotFound.
func (f *Fleet) Move(room string, machines ...string) error {
	return f.edit(func(tx sqlite.Querier) error {
		for _, name := range machines {
			if err := moveMachine(tx, name, room); err != nil {
				return err
			}
		}
		return nil
	})
}

// DeleteRoom deletes a room that has no machines, or else returns ErrNotFound.
func (f *Fleet) DeleteRoom(name string) error {
	return f.edit(func(tx sqlite.Querier) error {
		return found(tx.Exec("DELETE FROM rooms WHERE name = ?1 AND NOT EXISTS (SELECT 1 FROM machines WHERE room = ?1)", name))
	})
}
