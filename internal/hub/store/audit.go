package store

import (
	"time"

	"sublet/internal/format/sqlite"
	"sublet/internal/model/timeline"
)

// mostDeeds bounds the audit log, but for its probes.
const mostDeeds = 100_000

// Deed is one entry of the audit log: something that a person did with a reservation.
type Deed struct {
	At          time.Time
	Who, Action string
	// Reservation is empty for a request that was refused.
	Reservation, Holder string
	timeline.Span
	// Private counts those of the Machines that are private desks.
	Machines, Private int
	// Probe is set if the deed could tell of a private desk, and cost nothing.
	Probe bool
}

const deedColumns = "at_ns, who, action, reservation, holder, start_ns, end_ns, machines, private, probe"

func (d *Deed) fields() []any {
	return []any{sqlite.Instant{&d.At}, &d.Who, &d.Action, &d.Reservation, &d.Holder, sqlite.Instant{&d.Start}, sqlite.Instant{&d.End}, &d.Machines, &d.Private, &d.Probe}
}

func addDeeds(tx sqlite.Querier, deeds []Deed) error {
	for _, d := range deeds {
		if err := exec(tx, "INSERT INTO audit ("+deedColumns+") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", d.fields()...); err != nil {
			return err
		}
	}
	return nil
}

// Audit adds a deed that changed nothing to the log.
func (f *Fleet) Audit(d Deed) error {
	return f.commits.do(func(tx sqlite.Querier) error { return addDeeds(tx, []Deed{d}) })
}

func (f *Fleet) deeds(condition string, args ...any) ([]Deed, error) {
	return lookUp(f, (*Deed).fields, "SELECT "+deedColumns+" FROM audit WHERE "+condition, args...)
}

// Deeds returns the latest in the log, newest first.
func (f *Fleet) Deeds(onlyProbes bool, limit int) ([]Deed, error) {
	return f.deeds("probe >= ? ORDER BY id DESC LIMIT ?", onlyProbes, limit)
}

// Probes returns a person's since a time, oldest first.
func (f *Fleet) Probes(who string, since time.Time) ([]Deed, error) {
	return f.deeds("probe AND who = ? AND at_ns > ? ORDER BY at_ns", who, sqlite.Instant{&since})
}

// DoneTo returns the deeds of one action by which others changed a holder's
// reservations, of those that would end after a time.
func (f *Fleet) DoneTo(holder, action string, after time.Time) ([]Deed, error) {
	return f.deeds("holder = ?1 AND action = ?2 AND end_ns > ?3 AND who != ?1 ORDER BY start_ns LIMIT 1000", holder, action, sqlite.Instant{&after})
}

// LastDeed returns the latest about a reservation, or else ErrNotFound.
func (f *Fleet) LastDeed(reservation string) (Deed, error) {
	return one(f.deeds("reservation = ? AND reservation != '' ORDER BY id DESC LIMIT 1", reservation))
}
