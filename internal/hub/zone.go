package hub

import (
	"cmp"
	"slices"
	"time"
)

// Zone returns the clock by which the caller reads the whole fleet: that of the
// largest room that they may count, as in the week grid.
func (h *Hub) Zone(caller Caller) (*time.Location, error) {
	if err := caller.Must(People...); err != nil {
		return nil, err
	}
	groups, err := h.groups()
	return h.zoneFor(caller, groups), err
}

func (h *Hub) zoneFor(caller Caller, groups []group) *time.Location {
	groups = slices.DeleteFunc(slices.Clone(groups), func(g group) bool { return !caller.counts(g) })
	if len(groups) == 0 {
		return h.options.Zone
	}
	return h.zoneOf(slices.MaxFunc(groups, func(a, b group) int { return cmp.Compare(len(a.machines), len(b.machines)) }))
}

// sayTime words a time for a message, which may be read in any zone.
func sayTime(t time.Time, zone *time.Location) string {
	return t.In(zone).Format("Mon 2 Jan 2006 15:04 MST")
}
