package hub

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"sublet/internal/hub/store"
	"sublet/internal/hubapi"
)

// inventory is the stored rooms and machines, as of one generation and the reports since.
type inventory struct {
	generation int64
	machines   map[string]*machine
	rooms      map[string]*room
}

// refresh reads the inventory again if it has a new generation, as it does after a
// command such as `hub import` has used the database.
func (h *Hub) refresh() error {
	generation, err := h.store.Generation()
	current := func() bool {
		h.mu.RLock()
		defer h.mu.RUnlock()
		return h.inventory.generation >= generation
	}
	if err != nil || current() {
		return err
	}
	h.reading.Lock()
	defer h.reading.Unlock()
	if current() {
		return nil
	}
	stored, err := h.store.Inventory()
	if err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.inventory = h.inventory.renewed(stored)
	return nil
}

// renewed returns the stored inventory. It keeps what was learned of each room, unless
// that rests on history which has been replaced or erased.
func (old inventory) renewed(stored store.Inventory) inventory {
	r := inventory{stored.Generation, make(map[string]*machine, len(stored.Machines)), map[string]*room{}}
	for _, settings := range stored.Rooms {
		r.rooms[settings.Name] = &room{settings, new(roomState)}
		if was := old.rooms[settings.Name]; was != nil && was.Zone == settings.Zone {
			r.rooms[settings.Name].roomState = was.roomState
		}
	}
	unlearn := func(name string) {
		if room := r.rooms[name]; room != nil {
			room.roomState = new(roomState)
		}
	}
	for _, row := range stored.Machines {
		m, was := &machine{Machine: row}, old.machines[row.Name]
		if was != nil && was.Status == row.Status {
			m.status = was.status
		} else if status := new(hubapi.Status); json.Unmarshal([]byte(row.Status), status) == nil {
			m.status = status
		}
		r.machines[row.Name] = m
		if was == nil && !row.Imported.IsZero() || was != nil && !was.sameHistory(m) {
			unlearn(row.Room)
		}
	}
	for name, was := range old.machines {
		if m := r.machines[name]; m == nil || m.Room != was.Room {
			unlearn(was.Room)
		}
	}
	return r
}

// sameHistory reports whether nothing but reports lies between two versions of a machine.
func (m *machine) sameHistory(later *machine) bool {
	return m.ID == later.ID && m.Room == later.Room && m.Imported.Equal(later.Imported) && m.Seen.IsZero() == later.Seen.IsZero()
}

// locate returns the named machine and its room. Both are nil if there is no such machine.
func (h *Hub) locate(name string) (*machine, *room) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if m := h.inventory.machines[name]; m != nil {
		return m, h.inventory.rooms[m.Room]
	}
	return nil, nil
}

func (h *Hub) machine(name string) *machine {
	m, _ := h.locate(name)
	return m
}

// group is a room with its machines, in order of name.
type group struct {
	room
	machines []*machine
}

// groups returns the rooms that have machines, in order of name, as they are now.
func (h *Hub) groups() ([]group, error) {
	if err := h.refresh(); err != nil {
		return nil, err
	}
	h.mu.RLock()
	members := map[*room][]*machine{}
	for _, m := range h.inventory.machines {
		room := h.inventory.rooms[m.Room]
		members[room] = append(members[room], m)
	}
	h.mu.RUnlock()
	var groups []group
	for _, room := range slices.SortedFunc(maps.Keys(members), func(a, b *room) int { return cmp.Compare(a.Name, b.Name) }) {
		slices.SortFunc(members[room], byName)
		groups = append(groups, group{*room, members[room]})
	}
	return groups, nil
}

func byName(a, b *machine) int { return cmp.Compare(a.Name, b.Name) }
