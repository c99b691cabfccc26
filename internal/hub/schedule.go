package hub

import (
	"cmp"
	"slices"
	"time"

	"sublet/internal/hub/store"
	"sublet/internal/hubapi"
	"sublet/internal/model/timeline"
)

// schedule is the reservations that have not ended. Neither it nor they are ever
// changed, so it is read without a lock.
type schedule struct {
	// open, and each list in byMachine, is in order of start.
	open      []*store.Reservation
	byMachine map[string][]*store.Reservation
}

func indexed(open []*store.Reservation) *schedule {
	slices.SortFunc(open, func(a, b *store.Reservation) int { return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.ID, b.ID)) })
	b := &schedule{open, map[string][]*store.Reservation{}}
	for _, r := range open {
		for _, booking := range r.Bookings {
			b.byMachine[booking.Machine] = append(b.byMachine[booking.Machine], r)
		}
	}
	return b
}

// without returns the reservations, less one and those that have ended.
func (b *schedule) without(id string, now time.Time) []*store.Reservation {
	return slices.DeleteFunc(slices.Clone(b.open), func(r *store.Reservation) bool { return r.ID == id || !r.End.After(now) })
}

// with returns a schedule that has r in place of any reservation with its ID.
func (b *schedule) with(r *store.Reservation, now time.Time) *schedule {
	return indexed(append(b.without(r.ID, now), r))
}

func (b *schedule) find(id string) *store.Reservation {
	if i := slices.IndexFunc(b.open, func(r *store.Reservation) bool { return r.ID == id }); i >= 0 {
		return b.open[i]
	}
	return nil
}

// taken returns a reservation that has the machine at some time in the span, or nil.
func (b *schedule) taken(machine string, span timeline.Span) *store.Reservation {
	for _, r := range b.byMachine[machine] {
		if r.Overlaps(span) && spanOn(r, machine).Overlaps(span) {
			return r
		}
	}
	return nil
}

// bookingIndex returns the index of one of the reservation's machines in its bookings.
func bookingIndex(r *store.Reservation, machine string) int {
	i, _ := slices.BinarySearchFunc(r.Bookings, machine, func(b store.Booking, name string) int { return cmp.Compare(b.Machine, name) })
	return i
}

// spanOn returns the time for which the reservation has one of its machines.
func spanOn(r *store.Reservation, machine string) timeline.Span {
	return timeline.Span{Start: r.Bookings[bookingIndex(r, machine)].Start, End: r.End}
}

// saveReservation stores a new or changed reservation. The caller holds h.booking.
func (h *Hub) saveReservation(r *store.Reservation, entry hubapi.AuditEntry) error {
	slices.SortFunc(r.Bookings, func(a, b store.Booking) int { return cmp.Compare(a.Machine, b.Machine) })
	if err := h.store.Reserve(*r, entry); err != nil {
		return err
	}
	h.schedule.Store(h.schedule.Load().with(r, h.Now()))
	return nil
}
