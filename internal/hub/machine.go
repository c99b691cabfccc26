package hub

import (
	"time"

	"sublet/internal/hub/store"
	"sublet/internal/hubapi"
	"sublet/internal/model/lease"
	"sublet/internal/model/placement"
	"sublet/internal/model/timeline"
)

// machine is a machine of the fleet, with its latest status. It is never changed:
// a report makes a new one.
type machine struct {
	store.Machine
	// status is nil unless an agent has reported.
	status *hubapi.Status
}

func (m *machine) state(now time.Time) hubapi.State {
	switch {
	case m.Seen.IsZero() && !m.Imported.IsZero():
		return hubapi.Imported
	case m.status == nil || m.status.Stopping || now.Sub(m.Seen) > silentAfter:
		return hubapi.Silent
	default:
		return hubapi.State(m.status.State)
	}
}

// lastStatus returns the latest status, which is all zeros if there has been none.
func (m *machine) lastStatus() *hubapi.Status {
	if m.status == nil {
		return new(hubapi.Status)
	}
	return m.status
}

// skew returns how far the machine's clock is ahead of the hub's. Up to maxSkew it
// returns zero, since a report's time on its way looks the same.
func (m *machine) skew() time.Duration {
	if clock := m.lastStatus().Clock; !clock.IsZero() && clock.Sub(m.Seen).Abs() > maxSkew {
		return clock.Sub(m.Seen)
	}
	return 0
}

// clockIsWrong reports whether the machine's clock is so far off that its times mean nothing.
func (m *machine) clockIsWrong() bool { return m.skew().Abs() > timeline.MostAhead }

// byHubClock returns the hub's time for one that the machine has told. Zero stays zero.
func (m *machine) byHubClock(t time.Time) time.Time {
	if t.IsZero() {
		return t
	}
	return t.Add(-m.skew())
}

// joined reports whether an agent has ever reported, even if that has since been erased.
func (m *machine) joined() bool { return m.Instance != "" || !m.Seen.IsZero() }

// candidate returns the machine as placement sees it.
func (m *machine) candidate(model *placement.Room, now time.Time) placement.Machine {
	status := m.lastStatus()
	c := placement.Machine{Name: m.Name, Room: model, Speed: status.Speed, Cores: status.Cores, Barred: status.Barred}
	if m.clockIsWrong() {
		return c
	}
	switch lease.Phase(m.state(now)) {
	case lease.Present:
		c.Present = true
	case lease.Away, lease.Lent, lease.Restoring, lease.Ready:
		c.IdleSince, c.Load = m.byHubClock(status.LastInput), status.Load15
	}
	return c
}

func (m *machine) lent(now time.Time) bool { return m.state(now) == hubapi.State(lease.Lent) }
