package hub

import (
	"slices"
	"time"

	"sublet/internal/hub/store"
	"sublet/internal/hubapi"
	"sublet/internal/model/lease"
	"sublet/internal/model/timeline"
)

// Fleet returns what the fleet gives, and what that costs its owners.
func (h *Hub) Fleet(caller Caller) (hubapi.Fleet, error) {
	groups, err := h.groupsIn(caller, "")
	if err != nil {
		return hubapi.Fleet{}, err
	}
	now := h.Now()
	fleet := hubapi.Fleet{
		Generated: h.generated, Rooms: roomTotals(caller, groups, now), States: map[hubapi.State]int{},
		Lent: []hubapi.Machine{}, Attention: []hubapi.Machine{},
	}
	var restores []timeline.Seconds
	for _, g := range groups {
		fleet.Machines += len(g.machines)
		if !caller.sees(g.room) {
			fleet.Hidden += len(g.machines)
			continue
		}
		for _, m := range g.machines {
			m.addTo(&fleet, caller, now)
			if took := m.lastStatus().Restore; took > 0 {
				restores = append(restores, took)
			}
		}
	}
	slices.Sort(restores)
	if len(restores) > 0 {
		n := len(restores)
		fleet.Restores = hubapi.Restores{Machines: n, Median: restores[n/2], P95: restores[n*95/100], Longest: restores[n-1]}
	}
	return fleet, nil
}

func (m *machine) addTo(fleet *hubapi.Fleet, caller Caller, now time.Time) {
	state, harvest := m.doing(now), m.lastStatus().Harvest
	used, unused := harvest.Used(), harvest.Unused()
	fleet.States[state]++
	fleet.LentHours += time.Duration(harvest.Lent).Hours()
	fleet.OfferedHours += time.Duration(harvest.Offered).Hours()
	fleet.Returns += used.All
	fleet.Predicted += used.All - used.Disturbed
	fleet.Disturbed += used.Disturbed
	fleet.UnusedReturns += unused.All
	fleet.WouldHaveDisturbed += unused.Disturbed
	if !m.clockIsWrong() {
		fleet.Since = timeline.Sooner(fleet.Since, harvest.Since.UTC())
	}
	if state == hubapi.State(lease.Lent) && len(fleet.Lent) < hubapi.MaxPage {
		fleet.Lent = append(fleet.Lent, m.shownTo(caller, now))
	}
	if caller.Role == hubapi.Admin && len(m.attention(now)) > 0 {
		fleet.Troubled++
		if len(fleet.Attention) < hubapi.MaxPage {
			fleet.Attention = append(fleet.Attention, m.shownTo(caller, now))
		}
	}
}

// CountReservations returns how many have not ended, and how many of those are broken.
func (h *Hub) CountReservations() (open, broken int) {
	for _, r := range h.schedule.Load().without("", h.Now()) {
		open++
		if slices.ContainsFunc(r.Bookings, func(b store.Booking) bool { return b.Lost != "" }) {
			broken++
		}
	}
	return open, broken
}
