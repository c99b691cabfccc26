package hub

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"sublet/internal/hub/store"
	"sublet/internal/hubapi"
	"sublet/internal/model/lease"
	"sublet/internal/model/timeline"
)

// updateLosses marks the machine as lost in each reservation that can no longer count on it,
// and clears the mark where one can again. An owner's return is never cleared.
func (h *Hub) updateLosses(m *machine, history *timeline.Extract, now time.Time) error {
	reservations := h.schedule.Load().byMachine[m.Name]
	for _, r := range reservations {
		lost := r.Bookings[bookingIndex(r, m.Name)].Lost
		if cause := h.causeOfLoss(m, r, history, now); cause != lost && lost != hubapi.OwnerReturned && r.End.After(now) {
			h.markLost(r.ID, m.Name, cause)
		}
	}
	if len(reservations) == 0 {
		return nil
	}
	return h.saveLosses()
}

// causeOfLoss is empty if the reservation can count on the machine. The history counts
// too, for an owner who came while the hub was down.
func (h *Hub) causeOfLoss(m *machine, r *store.Reservation, history *timeline.Extract, now time.Time) hubapi.Cause {
	span := spanOn(r, m.Name)
	// The history is by the machine's clock.
	begun, soFar := span.Contains(now), timeline.Span{Start: span.Start.Add(m.skew()), End: now.Add(m.skew())}
	switch status := m.status; {
	case begun && (status.State == lease.Present || history != nil && history.Presences.Overlaps(soFar)):
		return hubapi.OwnerReturned
	case begun && status.State == lease.Paused:
		return hubapi.OwnerPaused
	case status.Barred.Overlaps(timeline.Span{Start: timeline.Later(span.Start, now), End: span.End}):
		return hubapi.Barred
	case slices.Contains(status.Refused, r.ID):
		return hubapi.HoldRefused
	case begun && h.imageFailed(m, r, now):
		return hubapi.ImageFailed
	}
	return ""
}

// markLost changes the schedule at once, and leaves the disk to saveLosses.
func (h *Hub) markLost(id, machine string, cause hubapi.Cause) {
	h.booking.Lock()
	defer h.booking.Unlock()
	current := h.schedule.Load()
	old := current.find(id)
	if !slices.Contains(current.byMachine[machine], old) {
		// It was cancelled meanwhile, or the machine was replaced.
		return
	}
	r := *old
	r.Bookings = slices.Clone(r.Bookings)
	r.Bookings[bookingIndex(&r, machine)].Lost = cause
	h.schedule.Store(current.with(&r, h.Now()))
	h.unsavedLosses.Store(id, true)
}

// saveLosses stores the reservations that markLost has changed. What cannot be stored
// waits for the next call.
func (h *Hub) saveLosses() error {
	for id := range h.unsavedLosses.Range {
		if err := h.saveLoss(id.(string)); err != nil {
			return err
		}
	}
	return nil
}

func (h *Hub) saveLoss(id string) error {
	h.booking.Lock()
	defer h.booking.Unlock()
	if r := h.schedule.Load().find(id); r != nil {
		if err := h.store.Reserve(*r); err != nil {
			return err
		}
	}
	h.unsavedLosses.Delete(id)
	return nil
}

const (
	// wakeAhead leaves a machine the time to start, and its agent to lend it.
	wakeAhead = 5 * time.Minute
	// wakeEvery repeats the packet, which may be lost, for as long as the machine is silent.
	wakeEvery = 10 * time.Second
	// wakeWait is how long a machine may stay silent before a reservation has lost it.
	wakeWait = 5 * time.Minute
)

// watchReservations wakes the silent machines of reservations that have begun or are
// about to, and gives up on those that stay silent or have been removed.
func (h *Hub) watchReservations(context.Context) error {
	var failures []error
	now := h.Now()
	for _, r := range h.schedule.Load().without("", now) {
		due := !r.Start.After(now.Add(wakeAhead))
		for _, booking := range r.Bookings {
			m := h.machine(booking.Machine)
			gone := m == nil
			if !gone && due && m.state(now) == hubapi.Silent {
				if booking.Lost != hubapi.OwnerReturned && booking.Lost != hubapi.OwnerPaused {
					failures = append(failures, h.wake(m))
				}
				gone = now.Sub(timeline.Later(timeline.Later(booking.Start, h.started), m.Seen)) > wakeWait
			}
			if gone && booking.Lost == "" {
				h.markLost(r.ID, booking.Machine, hubapi.FellSilent)
			}
		}
	}
	return errors.Join(append(failures, h.saveLosses())...)
}

// wake sends the magic packet of wake-on-LAN: six bytes of 0xff, and then the
// machine's address sixteen times.
func (h *Hub) wake(m *machine) error {
	if m.lastStatus().MAC == "" {
		return nil
	}
	mac, err := net.ParseMAC(m.lastStatus().MAC)
	if err != nil {
		return err
	}
	address := DefaultWakeTo
	if _, room := h.locate(m.Name); room != nil {
		address = cmp.Or(room.WakeTo, address)
	}
	// Go allows broadcasts on every UDP socket.
	connection, err := net.Dial("udp", address)
	if err == nil {
		defer connection.Close()
		_, err = connection.Write(append(bytes.Repeat([]byte{0xff}, 6), bytes.Repeat(mac, 16)...))
	}
	if err != nil {
		return fmt.Errorf("waking %q: %w", m.Name, err)
	}
	return nil
}
