package hub

import (
	"crypto/rand"
	"strings"
	"time"

	"sublet/internal/hub/store"
	"sublet/internal/hubapi"
	"sublet/internal/model/preload"
)

// claimOn returns the reservation that has the machine now, or else the next, if it
// is time to load for that.
func (r *round) claimOn(machine string) *store.Reservation {
	for _, next := range r.schedule.byMachine[machine] {
		if !next.End.After(r.now) {
			continue
		}
		if notice := spanOn(next, machine).Start.Sub(r.now); notice <= 0 || next.Image != "" && notice <= r.catalogue.lead(next.Image) {
			return next
		}
		break
	}
	return nil
}

// order returns a new order, for a fresh copy of the image.
func (r *round) order(image, reason string) store.Order {
	return store.Order{ID: strings.ToLower(rand.Text()[:16]), Image: r.catalogue[image].Image, Reason: reason, Given: r.now}
}

// reconcile brings the machine's order up to date with its reservations and the catalogue.
// The policy may replace it afterwards.
func (r *round) reconcile(m *machine, claim *store.Reservation) store.Order {
	o := r.recordLoad(m, r.orders[m.Name])
	if o.Reservation != "" && (claim == nil || claim.ID != o.Reservation) {
		if used(o, r.now) {
			// A released machine is erased.
			o = store.Order{}
		} else {
			o.Reservation, o.Start, o.Reason = "", time.Time{}, "It was set aside for a reservation."
		}
	}
	if claim != nil {
		return r.serve(m, o, claim)
	}
	if !r.current(o) || m.copyState(o, r.now) == hubapi.CopyFailed && r.now.Sub(o.Given) > giveUpAfter {
		return store.Order{}
	}
	return o
}

// recordLoad learns a load's time, the first time that its copy is ready. Every user sees
// that time, so it is not learned when a private desk has loaded an image unasked.
func (r *round) recordLoad(m *machine, o store.Order) store.Order {
	if !o.Done && m.copyState(o, r.now) == hubapi.CopyReady {
		o.Done = true
		if took := time.Duration(m.progress(o).Spent); took > 0 && (o.Reservation != "" || r.isShared(m.Name)) {
			r.changes.Timings = append(r.changes.Timings, store.Timing{Image: o.Image, Took: took})
		}
	}
	return o
}

// serve returns the order for a reservation's machine, and counts the request once
// the reservation has begun.
func (r *round) serve(m *machine, o store.Order, claim *store.Reservation) store.Order {
	if _, listed := r.catalogue[claim.Image]; !listed {
		return store.Order{}
	}
	begun, found := o.Begun, r.view(m, o, false)
	// A new holder does not wait out the pause after someone else's failure.
	failedBefore := o.Reservation == "" && m.copyState(o, r.now) == hubapi.CopyFailed
	if o.Image.Name != claim.Image || !r.current(o) || failedBefore {
		o, found = r.order(claim.Image, ""), preload.Machine{State: preload.Empty}
	}
	o.Reservation, o.Start, o.Begun, o.Reason = claim.ID, spanOn(claim, m.Name).Start, begun, "It is reserved."
	if o.Begun || r.now.Before(o.Start) {
		return o
	}
	o.Begun = true
	request := store.ImageRequest{
		At: r.now, Image: claim.Image, Length: claim.End.Sub(o.Start),
		Hit: m.copyState(o, r.now) == hubapi.CopyReady, Ahead: o.Start.Sub(claim.Created) > shortNotice || o.Start.After(claim.Start),
	}
	r.changes.Requests = append(r.changes.Requests, request)
	if !request.Ahead {
		if found.State == preload.Unavailable {
			found = preload.Machine{State: preload.Loading, Image: claim.Image}
		}
		// The machine is chosen already. This only teaches the policy, and settles its budget.
		r.planner.Assign(preload.Request{Arrival: r.now, Image: claim.Image}, []preload.Machine{found})
	}
	return o
}
