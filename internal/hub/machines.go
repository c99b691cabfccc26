package hub

import (
	"cmp"
	"regexp"
	"slices"
	"sort"
	"strings"
	"time"

	"sublet/internal/hubapi"
)

// Page asks for some of a list of machines.
type Page struct {
	// Room is empty for all rooms.
	Room string
	// After is the last name on the page before.
	After string
	// Limit is hubapi.MaxPage if it is zero.
	Limit int
}

func pageLimit(limit int) int { return min(max(1, cmp.Or(limit, hubapi.MaxPage)), hubapi.MaxPage) }

// Machines returns the machines that the caller may see, and the totals of the rest.
func (h *Hub) Machines(caller Caller, page Page) (hubapi.Machines, error) {
	groups, err := h.groupsIn(caller, page.Room)
	if err != nil {
		return hubapi.Machines{}, err
	}
	var seen []*machine
	for _, g := range groups {
		if caller.sees(g.room) {
			seen = append(seen, g.machines...)
		}
	}
	slices.SortFunc(seen, byName)
	now := h.Now()
	list := hubapi.Machines{Machines: []hubapi.Machine{}, Total: len(seen), Rooms: roomTotals(caller, groups, now)}
	seen = seen[sort.Search(len(seen), func(i int) bool { return seen[i].Name > page.After }):]
	if limit := pageLimit(page.Limit); len(seen) > limit {
		seen, list.Next = seen[:limit], seen[limit-1].Name
	}
	for _, m := range seen {
		list.Machines = append(list.Machines, m.shownTo(caller, now))
	}
	return list, nil
}

func (m *machine) shownTo(caller Caller, now time.Time) hubapi.Machine {
	shown := hubapi.Machine{Name: m.Name, Room: m.Room, State: m.state(now), Hardware: m.lastStatus().Hardware, Engine: m.lastStatus().Engine}
	shown.GuestRunning = m.lent(now) && m.lastStatus().GuestRunning
	if caller.Role == hubapi.Admin {
		shown.Seen, shown.Status, shown.Attention = m.Seen.UTC(), m.status, m.attention(now)
	}
	return shown
}

// doing is the machine's state, as totals count it.
func (m *machine) doing(now time.Time) hubapi.State { return m.shownTo(Caller{}, now).Doing() }

// roomTotals gives a user no state of a private room, since a change in a count is one
// owner's coming or going. Those that are too small to ask for are folded into one.
func roomTotals(caller Caller, groups []group, now time.Time) []hubapi.Room {
	rooms, folded := []hubapi.Room{}, hubapi.Room{Folded: true}
	for _, g := range groups {
		if !caller.mayAskFor(g) {
			folded.Machines += len(g.machines)
			continue
		}
		total := hubapi.Room{Name: g.Name, Shared: g.Shared, Machines: len(g.machines)}
		if caller.sees(g.room) {
			total.States = map[hubapi.State]int{}
			for _, m := range g.machines {
				total.States[m.doing(now)]++
			}
		}
		rooms = append(rooms, total)
	}
	if folded.Machines > 0 {
		rooms = append(rooms, folded)
	}
	return rooms
}

// Search returns the machines that an admin may mean: the one of that name, or else those
// that differ only in case, punctuation or leading zeros, or else those that hold the text.
func (h *Hub) Search(caller Caller, text string) ([]string, error) {
	if err := cmp.Or(caller.Require(hubapi.Admin), h.refresh()); err != nil {
		return nil, err
	}
	if h.machine(text) != nil {
		return []string{text}, nil
	}
	groups, err := h.groups()
	var same, holding []string
	wanted := foldName(text)
	for _, g := range groups {
		for _, m := range g.machines {
			if name := foldName(m.Name); name == wanted {
				same = append(same, m.Name)
			} else if wanted != "" && (strings.Contains(name, wanted) || foldName(m.Room) == wanted) {
				holding = append(holding, m.Name)
			}
		}
	}
	if len(same) > 0 {
		return same, err
	}
	return holding[:min(len(holding), hubapi.MaxPage)], err
}

var nameParts = regexp.MustCompile(`0*(\d+)|(\pL+)|.`)

func foldName(name string) string {
	return strings.Join(strings.Fields(nameParts.ReplaceAllString(strings.ToLower(name), "$1$2 ")), " ")
}
