package store

import (
	"database/sql"
	"errors"
	"time"

	"sublet/internal/format/sqlite"
	"sublet/internal/hubapi"
	"sublet/internal/model/timeline"
)

// Reservation is some machines, held together for one user.
type Reservation struct {
	ID string
	// Holder is the name of the user's token, and Account their user name in the batch system.
	Holder, Account string
	timeline.Span
	// Chance is that of all the machines staying free, as stated when they were chosen.
	Chance float64
	// Needs is what the holder asked of each machine, and Image is one part of it.
	Needs, Image string
	Created      time.Time
	// Bookings are in order of machine.
	Bookings []Booking
}

// Booking is one machine's part in a reservation.
type Booking struct {
	Machine string
	// Start is later than the reservation's for a replacement.
	Start time.Time
	// Lost says why the machine cannot be counted on, and is empty while it can.
	Lost hubapi.Cause
}

// Reserve stores a reservation, or replaces the one with its ID. It refuses one
// that would book a machine twice. The entries go into the audit log with it.
func (f *Fleet) Reserve(r Reservation, entries ...hubapi.AuditEntry) error {
	return f.commits.do(func(tx sqlite.Querier) error {
		if err := exec(tx, "DELETE FROM reservations WHERE id = ?", r.ID); err != nil {
			return err
		}
		if err := exec(tx, "INSERT INTO reservations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", r.fields()...); err != nil {
			return err
		}
		for _, b := range r.Bookings {
			if err := exec(tx, "INSERT INTO bookings VALUES (?, ?, ?, ?, ?)", r.ID, b.Machine, sqlite.Instant{&b.Start}, sqlite.Instant{&r.End}, b.Lost); err != nil {
				return err
			}
		}
		return addAuditEntries(tx, entries)
	})
}

func (r *Reservation) fields() []any {
	return []any{&r.ID, &r.Holder, &r.Account, sqlite.Instant{&r.Start}, sqlite.Instant{&r.End}, &r.Chance, &r.Needs, &r.Image, sqlite.Instant{&r.Created}}
}

// Cancel erases the reservation that an entry names, and logs the entry.
func (f *Fleet) Cancel(entry hubapi.AuditEntry) error {
	return f.commits.do(func(tx sqlite.Querier) error {
		return errors.Join(found(tx.Exec("DELETE FROM reservations WHERE id = ?", entry.Reservation)), addAuditEntries(tx, []hubapi.AuditEntry{entry}))
	})
}

// Reservations returns the reservations that end after a time, in order of start.
func (f *Fleet) Reservations(after time.Time) (open []Reservation, err error) {
	err = f.readers.Look(func(tx *sql.Tx) error {
		open, err = all(tx, (*Reservation).fields, `SELECT id, holder, account, start_ns, end_ns, chance, needs, image, created_ns
			FROM reservations WHERE end_ns > ? ORDER BY start_ns, id`, sqlite.Instant{&after})
		fields := func(b *Booking) []any { return []any{&b.Machine, sqlite.Instant{&b.Start}, &b.Lost} }
		for i := 0; i < len(open) && err == nil; i++ {
			open[i].Bookings, err = all(tx, fields, "SELECT machine, start_ns, lost FROM bookings WHERE reservation = ? ORDER BY machine", open[i].ID)
		}
		return err
	})
	return open, err
}
