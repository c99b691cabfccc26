package store

import (
	"time"

	"sublet/internal/format/sqlite"
	"sublet/internal/hubapi"
)

// Order is the copy of an image that a machine should have.
type Order struct {
	Machine string
	// ID names this copy, and is empty if the machine should have none.
	ID     string
	Image  hubapi.Image
	Reason string
	Given  time.Time
	// Done is set once the copy has been ready.
	Done bool
	// Reservation, if there is one, has the machine from Start. Begun is set once its
	// request has been counted.
	Reservation string
	Start       time.Time
	Begun       bool
}

func (o *Order) fields() []any {
	return []any{
		&o.Machine, &o.ID, &o.Image.Name, &o.Image.Source, &o.Image.SHA256, &o.Image.Size, &o.Reason, sqlite.Instant{&o.Given}, &o.Done,
		&o.Reservation, sqlite.Instant{&o.Start}, &o.Begun,
	}
}

// Orders returns the current orders.
func (f *Fleet) Orders() ([]Order, error) {
	return lookUp(f, (*Order).fields,
		"SELECT machine, ticket, image, source, sha256, size_bytes, reason, given_ns, done, reservation, start_ns, begun FROM orders")
}

// Timing is how long one load took.
type Timing struct {
	Image hubapi.Image
	Took  time.Duration
}

// ImagePlan is what one round of planning changes.
type ImagePlan struct {
	// Orders replace those of their machines. One with no ID only deletes the old one.
	Orders   []Order
	Requests []ImageRequest
	Timings  []Timing
}

// SaveImagePlan stores all of a round's changes, or none.
func (f *Fleet) SaveImagePlan(r ImagePlan) error {
	return f.commits.do(func(tx sqlite.Querier) (err error) {
		run := func(query string, args ...any) {
			if err == nil {
				err = exec(tx, query, args...)
			}
		}
		for _, o := range r.Orders {
			run("DELETE FROM orders WHERE machine = ?", o.Machine)
			if o.ID != "" {
				run("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", o.fields()...)
			}
		}
		for _, request := range r.Requests {
			run("INSERT INTO image_requests VALUES (?, ?, ?, ?, ?)", request.fields()...)
		}
		for _, t := range r.Timings {
			run(`UPDATE images SET load_ns = load_ns + (? - load_ns) / min(timed + 1, 8), timed = timed + 1
				WHERE name = ? AND source = ? AND sha256 = ?`, t.Took, t.Image.Name, t.Image.Source, t.Image.SHA256)
		}
		return err
	})
}
