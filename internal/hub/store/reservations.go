package store

import (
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
	return f.commits.do(func(tx *sqlite.Tx) {
		tx.Exec("DELETE FROM reservations WHERE id = ?", r.ID)
		tx.Exec("INSERT INTO reservations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", r.fields()...)
		for _, b := range r.Bookings {
			tx.Exec("INSERT INTO bookings VALUES (?, ?, ?, ?, ?)", r.ID, b.Machine, sqlite.Instant{Time: &b.Start}, sqlite.Instant{Time: &r.End}, b.Lost)
		}
		addAuditEntries(tx, entries...)
	})
}

func (r *Reservation) fields() []any {
	return []any{&r.ID, &r.Holder, &r.Account, sqlite.Instant{Time: &r.Start}, sqlite.Instant{Time: &r.End}, &r.Chance, &r.Needs, &r.Image, sqlite.Instant{Time: &r.Created}}
}

// Cancel erases the reservation that an entry names, and logs the entry.
func (f *Fleet) Cancel(entry hubapi.AuditEntry) error {
	return f.commits.do(func(tx *sqlite.Tx) {
		changeExisting(tx, "DELETE FROM reservations WHERE id = ?", entry.Reservation)
		addAuditEntries(tx, entry)
	})
}

// Reservations returns the reservations that end after a time, in order of start.
func (f *Fleet) Reservations(after time.Time) (open []*Reservation, err error) {
	fields := func(b *Booking) []any { return []any{&b.Machine, sqlite.Instant{Time: &b.Start}, &b.Lost} }
	err = f.readers.Look(func(tx *sqlite.Tx) {
		stored := sqlite.All(tx, (*Reservation).fields, `SELECT id, holder, account, start_ns, end_ns, chance, needs, image, created_ns
			FROM reservations WHERE end_ns > ? ORDER BY start_ns, id`, sqlite.Instant{Time: &after})
		for _, r := range stored {
			r.Bookings = sqlite.All(tx, fields, "SELECT machine, start_ns, lost FROM bookings WHERE reservation = ? ORDER BY machine", r.ID)
			open = append(open, &r)
		}
	})
	return open, err
}

// maxAuditEntries bounds the audit log, but for its probes.
const maxAuditEntries = 100_000

const auditColumns = "at_ns, who, action, reservation, holder, start_ns, end_ns, machines, private, probe"

func auditFields(d *hubapi.AuditEntry) []any {
	return []any{sqlite.Instant{Time: &d.At}, &d.Who, &d.Action, &d.Reservation, &d.Holder, sqlite.Instant{Time: &d.Start}, sqlite.Instant{Time: &d.End}, &d.Machines, &d.Private, &d.Probe}
}

func addAuditEntries(tx *sqlite.Tx, entries ...hubapi.AuditEntry) {
	for _, d := range entries {
		tx.Exec("INSERT INTO audit ("+auditColumns+") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", auditFields(&d)...)
	}
}

// Audit logs an action that changed nothing.
func (f *Fleet) Audit(d hubapi.AuditEntry) error {
	return f.commits.do(func(tx *sqlite.Tx) { addAuditEntries(tx, d) })
}

func (f *Fleet) auditEntries(condition string, args ...any) ([]hubapi.AuditEntry, error) {
	return lookUp(f, auditFields, "SELECT "+auditColumns+" FROM audit WHERE "+condition, args...)
}

// AuditEntries returns the latest entries of the log, newest first.
func (f *Fleet) AuditEntries(onlyProbes bool, limit int) ([]hubapi.AuditEntry, error) {
	return f.auditEntries("probe >= ? ORDER BY id DESC LIMIT ?", onlyProbes, limit)
}

// Probes returns a person's probes since a time, oldest first.
func (f *Fleet) Probes(who string, since time.Time) ([]hubapi.AuditEntry, error) {
	return f.auditEntries("probe AND who = ? AND at_ns > ? ORDER BY at_ns", who, sqlite.Instant{Time: &since})
}

// DoneTo returns the entries of one action by which others changed a holder's
// reservations, of those that would end after a time.
func (f *Fleet) DoneTo(holder string, action hubapi.Action, after time.Time) ([]hubapi.AuditEntry, error) {
	return f.auditEntries("holder = ?1 AND action = ?2 AND end_ns > ?3 AND who != ?1 ORDER BY start_ns LIMIT 1000", holder, action, sqlite.Instant{Time: &after})
}

// LastAuditEntry returns the latest entry about a reservation, or else ErrNotFound.
func (f *Fleet) LastAuditEntry(reservation string) (hubapi.AuditEntry, error) {
	return one(f.auditEntries("reservation = ? AND reservation != '' ORDER BY id DESC LIMIT 1", reservation))
}
