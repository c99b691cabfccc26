package hub

import (
	"maps"
	"math"
	"time"

	"sublet/internal/hub/store"
	"sublet/internal/hubapi"
	"sublet/internal/model/forecast/hazard"
	"sublet/internal/model/lease"
	"sublet/internal/model/placement"
)

// Whatever a user is told without reserving is worked out from a preview of the supply.
// That holds nothing of a private desk's state, pause, calendar or own habits, so no
// answer can tell of them.

const (
	// chanceSteps is how finely a chance that rests on private desks is told.
	chanceSteps  = 20
	pooledReason = "private desks are taken to have their room's mean habits, and the chance is rounded; reserving takes the best of them, and gives the real chance"
)

// ErrNoPreview refuses a question that only private desks with no pooled habits could answer.
var ErrNoPreview = refuse(Conflict,
	"too few machines can be shown: the others are private desks, and nothing is told of those unless %d in a room have some days of history; "+
		"you can still reserve them, with a least chance if you like", hazard.MinRoom)

// standIn returns a desk with the same equipment, that is always there to be had.
func (m *machine) standIn(now time.Time) *machine {
	has := m.said()
	status := &hubapi.Status{State: lease.Lent, Engine: has.Engine, Hardware: has.Hardware}
	status.Speed = 0
	if has.Shelf != nil {
		status.Shelf = &hubapi.Shelf{Driver: has.Shelf.Driver, QuotaBytes: has.Shelf.QuotaBytes}
	}
	return &machine{store.Machine{Name: m.Name, Room: m.Room, Seen: now}, status}
}

// disguised returns the supply with a stand-in for each hidden desk.
func (s supply) disguised() supply {
	if len(s.hidden) == 0 {
		return s
	}
	candidates, whole := s.Machines, s.stock
	s.pooled, s.machines, s.Machines = true, maps.Clone(s.machines), nil
	for _, c := range candidates {
		if habits, hidden := s.hidden[c.Name]; hidden {
			s.machines[c.Name], c = s.machines[c.Name].standIn(s.Now), placement.Machine{Name: c.Name, Room: habits, Cores: c.Cores}
		}
		s.Machines = append(s.Machines, c)
	}
	s.stock = func() *stock {
		seen := *whole()
		seen.orders = maps.Clone(seen.orders)
		maps.DeleteFunc(seen.orders, func(name string, _ store.Order) bool { return s.hides(name) })
		return &seen
	}
	return s.opened()
}

// preview returns the disguised supply, less the desks that have no pooled habits.
func (s supply) preview() supply { return s.disguised().only(s.isTold) }

func (s supply) hides(name string) bool {
	_, hidden := s.hidden[name]
	return hidden
}

func (s supply) shows(name string) bool { return !s.hides(name) }

// isTold reports whether a preview can say anything of the machine.
func (s supply) isTold(name string) bool { return s.shows(name) || s.hidden[name] != nil }

// hasUntold reports whether a desk that no preview tells of might do.
func (s supply) hasUntold() bool {
	return s.count(func(name string) bool { return !s.isTold(name) && s.unfit(name) == "" }) > 0
}

// countHidden returns how many of some machines are hidden desks.
func (s supply) countHidden(names []string) (n int) {
	for _, name := range names {
		if s.hides(name) {
			n++
		}
	}
	return n
}

func roundDown(chance float64) float64 { return math.Floor(chance*chanceSteps+1e-9) / chanceSteps }

// told returns a choice as it may be told. One from a preview's stand-ins is rounded.
func (s supply) told(choice placement.Choice) placement.Choice {
	if s.pooled && s.countHidden(choice.Names()) > 0 {
		choice.Chance, choice.Reason = roundDown(choice.Chance), pooledReason
	}
	return choice
}

// least returns the chance that a choice must have. In a preview that is on the steps of
// rounding, or asking for ever finer ones would undo that.
func (s supply) least(chance float64) float64 {
	if s.pooled && s.count(func(name string) bool { return s.hides(name) && s.isTold(name) }) > 0 {
		return min(1-roundDown(1-chance), max(chance, 1-1.0/chanceSteps))
	}
	return chance
}
