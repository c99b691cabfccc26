package store

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"sublet/internal/format/sqlite"
	"sublet/internal/hubapi"
)

// MaxImages is the most that a catalogue holds.
const MaxImages = 1000

var (
	// ErrCatalogueFull refuses one image more than MaxImages.
	ErrCatalogueFull = fmt.Errorf("the catalogue holds %d images, which is the limit; remove one", MaxImages)
	// ErrReserved means that a reservation which has not ended is for the image.
	ErrReserved = errors.New("a reservation is for that image; cancel it first, or let it end")
)

// Listing is an image, with how long it takes to load.
type Listing struct {
	hubapi.Image
	// LoadTime is a mean over Timed loads that favours the latest. It is zero with none.
	LoadTime time.Duration
	Timed    int
}

// AddImage lists an image, in place of any with its name. A changed one is timed afresh.
func (f *Fleet) AddImage(image hubapi.Image) error {
	return f.commits.do(func(tx *sqlite.Tx) {
		if sqlite.Value[int](tx, "SELECT count(*) FROM images WHERE name != ?", image.Name) >= MaxImages {
			tx.Fail(ErrCatalogueFull)
		}
		tx.Exec(`INSERT INTO images (name, source, sha256, size_bytes) VALUES (?1, ?2, ?3, ?4)
			ON CONFLICT DO UPDATE SET source = ?2, sha256 = ?3, size_bytes = ?4, load_ns = 0, timed = 0
			WHERE (source, sha256, size_bytes) != (?2, ?3, ?4)`, image.Name, image.Source, image.SHA256, image.Size)
	})
}

// RemoveImage takes an image out of the catalogue, and keeps its requests.
func (f *Fleet) RemoveImage(name string, now time.Time) error {
	return f.commits.do(func(tx *sqlite.Tx) {
		if sqlite.Value[bool](tx, "SELECT EXISTS (SELECT 1 FROM reservations WHERE image = ?1 AND ?1 != '' AND end_ns > ?2)", name, sqlite.Instant{Time: &now}) {
			tx.Fail(ErrReserved)
		}
		changeExisting(tx, "DELETE FROM images WHERE name = ?", name)
	})
}

// Images returns the catalogue, in order of name.
func (f *Fleet) Images() ([]Listing, error) {
	fields := func(l *Listing) []any { return []any{&l.Name, &l.Source, &l.SHA256, &l.Size, &l.LoadTime, &l.Timed} }
	return lookUp(f, fields, "SELECT name, source, sha256, size_bytes, load_ns, timed FROM images ORDER BY name")
}

// ImageRequest is one machine that somebody wanted with an image.
type ImageRequest struct {
	At     time.Time
	Image  string
	Length time.Duration
	// Hit says that the image was ready, and Ahead that it was reserved in advance.
	Hit, Ahead bool
}

func (r *ImageRequest) fields() []any {
	return []any{sqlite.Instant{Time: &r.At}, &r.Image, &r.Length, &r.Hit, &r.Ahead}
}

// AllRequests asks WalkIns for no limit.
const AllRequests = -1

// WalkIns returns the latest requests that came without notice, oldest first.
func (f *Fleet) WalkIns(most int) ([]ImageRequest, error) {
	requests, err := lookUp(f, (*ImageRequest).fields,
		"SELECT at_ns, image, length_ns, hit, ahead FROM image_requests WHERE NOT ahead ORDER BY at_ns DESC, rowid DESC LIMIT ?", most)
	slices.Reverse(requests)
	return requests, err
}

// ImageTally counts one image's requests.
type ImageTally struct {
	Image          string
	Requests, Hits int
}

// ImageTallies returns one for each image that has been asked for.
func (f *Fleet) ImageTallies() ([]ImageTally, error) {
	fields := func(t *ImageTally) []any { return []any{&t.Image, &t.Requests, &t.Hits} }
	return lookUp(f, fields, "SELECT image, count(*), sum(hit) FROM image_requests GROUP BY image")
}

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
		&o.Machine, &o.ID, &o.Image.Name, &o.Image.Source, &o.Image.SHA256, &o.Image.Size, &o.Reason, sqlite.Instant{Time: &o.Given}, &o.Done,
		&o.Reservation, sqlite.Instant{Time: &o.Start}, &o.Begun,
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
	return f.commits.do(func(tx *sqlite.Tx) {
		for _, o := range r.Orders {
			tx.Exec("DELETE FROM orders WHERE machine = ?", o.Machine)
			if o.ID != "" {
				tx.Exec("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", o.fields()...)
			}
		}
		for _, request := range r.Requests {
			tx.Exec("INSERT INTO image_requests VALUES (?, ?, ?, ?, ?)", request.fields()...)
		}
		for _, t := range r.Timings {
			tx.Exec(`UPDATE images SET load_ns = load_ns + (? - load_ns) / min(timed + 1, 8), timed = timed + 1
				WHERE name = ? AND source = ? AND sha256 = ?`, t.Took, t.Image.Name, t.Image.Source, t.Image.SHA256)
		}
	})
}
