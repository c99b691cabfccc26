package hub

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"sublet/internal/hubapi"
	"sublet/internal/model/timeline"
)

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
	h.mu.RLock()
	if room := h.inventory.rooms[m.Room]; room != nil {
		address = cmp.Or(room.WakeTo, address)
	}
	h.mu.RUnlock()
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
