package hub

import (
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"sublet/internal/hubapi"
	"sublet/internal/model/timeline"
)

const (
	// maxOpen is how many reservations one user may have.
	maxOpen = 1000
	// leastCharge is about the length of a job that a row of short reservations would shut out.
	leastCharge = 6 * time.Hour
)

// charge returns the machine-hours that one user's bookings of one machine count as. Each
// after the first also counts the time since the one before, up to leastCharge in all,
// because that time is of little use to anybody else.
func charge(bookings []timeline.Span) float64 {
	slices.SortFunc(bookings, func(a, b timeline.Span) int { return a.Start.Compare(b.Start) })
	var hours float64
	for i, booking := range bookings {
		length := booking.Duration()
		if i > 0 {
			length = max(length, min(leastCharge, booking.End.Sub(bookings[i-1].End)))
		}
		hours += length.Hours()
	}
	return hours
}

// held returns how many reservations a user has, and what is to come of their bookings.
func (b *schedule) held(holder string, now time.Time) (count int, byMachine map[string][]timeline.Span) {
	byMachine = map[string][]timeline.Span{}
	for _, r := range b.open {
		if r.Holder != holder || !r.End.After(now) {
			continue
		}
		count++
		for _, booking := range r.Bookings {
			byMachine[booking.Machine] = append(byMachine[booking.Machine], timeline.Span{Start: timeline.Later(r.Start, now), End: r.End})
		}
	}
	return count, byMachine
}

// checkLimit refuses a user more than their share. A machine that is yet to be chosen has no name.
func (h *Hub) checkLimit(caller Caller, span timeline.Span, machines []string) error {
	if caller.Role == hubapi.Admin {
		return nil
	}
	count, bookings := h.schedule.Load().held(caller.Name, h.Now())
	var held, wanted float64
	for _, own := range bookings {
		held += charge(own)
	}
	for _, name := range machines {
		wanted += charge(append(slices.Clone(bookings[name]), span)) - charge(bookings[name])
	}
	hours := func(n float64) string { return humanize.Commaf(math.Round(10*n) / 10) }
	switch {
	case held+wanted > h.options.Limit:
		advice := "ask for less, or cancel a reservation"
		if wanted > float64(len(machines))*span.Duration().Hours()+0.1 {
			advice = "on a machine that you have reserved already, a short reservation counts as up to 6 hours, so ask for one long one"
		}
		return refuse(Forbidden, "this would take %s machine-hours, you hold %s, and the limit for a user is %s; %s",
			hours(wanted), hours(held), hours(h.options.Limit), advice)
	case count >= maxOpen:
		return refuse(Forbidden, "you have %d reservations, which is the limit for a user; cancel one", count)
	}
	return nil
}
