package hub

import (
	"cmp"
	"errors"
	"slices"
	"time"
)

// Zone returns the clock by which the caller reads the whole fleet: that of the
// largest room that they may count, as in the week grid.
func (h *Hub) Zone(caller Caller) (*time.Location, error) {
	groups, err := h.groupsIn(caller, "")
	return h.zoneFor(caller, groups), err
}

func (h *Hub) zoneFor(caller Caller, groups []group) *time.Location {
	groups = slices.DeleteFunc(slices.Clone(groups), func(g group) bool { return !caller.mayAskFor(g) })
	if len(groups) == 0 {
		return h.options.Zone
	}
	return h.zoneOf(slices.MaxFunc(groups, func(a, b group) int { return cmp.Compare(len(a.machines), len(b.machines)) }))
}

// sayTime words a time for a message, which may be read in any zone.
func sayTime(t time.Time, zone *time.Location) string {
	return t.In(zone).Format("Mon 2 Jan 2006 15:04 MST")
}

// zoneOf returns the room's zone: the one that was set, or else the first that
// one of its agents has named, or else the hub's.
func (h *Hub) zoneOf(g group) *time.Location {
	name := g.Zone
	for i := 0; name == "" && i < len(g.machines); i++ {
		name = g.machines[i].lastStatus().Zone
	}
	if zone, err := LoadZone(name); err == nil {
		return zone
	}
	return h.options.Zone
}

// LoadZone returns a room's zone, which is named, or an offset such as +01:00.
func LoadZone(name string) (*time.Location, error) {
	if clock, err := time.Parse("-07:00", name); err == nil {
		_, offset := clock.Zone()
		return time.FixedZone(name, offset), nil
	}
	if name == "" || name == "Local" {
		return nil, errors.New("no zone is named")
	}
	return time.LoadLocation(name)
}
