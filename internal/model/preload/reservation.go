package preload

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"sublet/internal/model/timeline"
)

// Reservation is a promise of machines with an image at a later time: one for a
// future reservation, or many for a block such as a class.
type Reservation struct {
	ID       string
	Image    string
	Start    time.Time
	Duration time.Duration
	Machines int
}

func (r Reservation) end() time.Time { return r.Start.Add(r.Duration) }

// seat is a machine that is set aside for a reservation.
type seat struct{ machine, reservation int }

// Reserve adds a reservation, in place of any with its ID. From the lead before
// its start, machines are set aside and loaded for it under every policy, outside
// the budget and the limit. What is not claimed by its end is given up.
func (p *Planner) Reserve(r Reservation) {
	p.Cancel(r.ID)
	at := sort.Search(len(p.reservations), func(i int) bool { return p.reservations[i].Start.After(r.Start) })
	p.reservations = slices.Insert(p.reservations, at, r)
}

// Cancel drops the reservation with this ID, if there is one.
func (p *Planner) Cancel(id string) {
	p.reservations = slices.DeleteFunc(p.reservations, func(r Reservation) bool { return r.ID == id })
}

// Claim hands over one of a reservation's machines, the readiest first. It
// returns false if none is set aside for it. The caller marks the machine Held.
func (p *Planner) Claim(now time.Time, id string, machines []Machine) (Assignment, bool) {
	p.advance(now)
	f := p.survey(machines)
	for _, s := range f.aside {
		if r := &p.reservations[s.reservation]; r.ID == id {
			r.Machines--
			return f.assignment(s.machine, p.catalogue.find(r.Image)), true
		}
	}
	return Assignment{}, false
}

// lastLoad is the latest time at which a load is ready for the reservation.
func (p *Planner) lastLoad(r Reservation) time.Time {
	return r.Start.Add(-p.catalogue.find(r.Image).loadTime)
}

func (p *Planner) setAsideAt(r Reservation) time.Time {
	return timeline.Earlier(r.Start.Add(-p.settings.Lead), p.lastLoad(r))
}

// longestLead is the most that a reservation's machines are set aside ahead.
func (p *Planner) longestLead() time.Duration { return max(p.settings.Lead, p.catalogue.longestLoad) }

// near returns the first reservations, among which are all that want machines by
// the given time. It keeps a term's timetable from slowing every call.
func (p *Planner) near(by time.Time) []Reservation {
	by = by.Add(p.longestLead())
	return p.reservations[:sort.Search(len(p.reservations), func(i int) bool { return p.reservations[i].Start.After(by) })]
}

func (p *Planner) nextSetAside() (next time.Time) {
	near := p.near(p.now)
	if len(near) < len(p.reservations) {
		next = p.reservations[len(near)].Start.Add(-p.longestLead())
	}
	for _, r := range near {
		if at := p.setAsideAt(r); at.After(p.now) {
			next = timeline.Sooner(next, at)
		} else {
			// Its machines are still its own at the very end.
			next = timeline.Sooner(next, r.end().Add(time.Second))
		}
	}
	return next
}

// setAside gives each reservation that is near the copies of its image, and then
// the machines that are missed least.
func (p *Planner) setAside(f *fleet) {
	over := func(r Reservation) bool { return r.Machines <= 0 || r.end().Before(p.now) }
	if slices.ContainsFunc(p.near(p.now), over) {
		p.reservations = slices.DeleteFunc(p.reservations, over)
	}
	owed := p.shares(f)
	fill := func(pick func(wanted *image) int) {
		for i := range owed {
			for ; owed[i] > 0; owed[i]-- {
				at := pick(p.catalogue.find(p.reservations[i].Image))
				if at < 0 {
					break
				}
				f.take(at)
				f.aside = append(f.aside, seat{at, i})
			}
		}
	}
	fill(f.soonest)
	fill(func(*image) int { return f.cheapest(p.policy) })
}

// shares says how many of the open machines each of the first reservations gets.
// When there are too few, the one whose load must begin first is served first.
func (p *Planner) shares(f *fleet) []int {
	near := p.near(p.now)
	if len(near) == 0 {
		return nil
	}
	var due []int
	for i, r := range near {
		if !p.setAsideAt(r).After(p.now) {
			due = append(due, i)
		}
	}
	slices.SortStableFunc(due, func(a, b int) int { return p.lastLoad(near[a]).Compare(p.lastLoad(near[b])) })
	open := 0
	for _, s := range f.slots {
		if s.open {
			open++
		}
	}
	shares := make([]int, len(near))
	for _, i := range due {
		shares[i] = min(open, near[i].Machines)
		open -= shares[i]
	}
	return shares
}

func (p *Planner) loadReserved(f *fleet) {
	for _, s := range f.aside {
		r := p.reservations[s.reservation]
		if wanted := p.catalogue.find(r.Image); wanted.listed && f.slots[s.machine].image != wanted {
			f.order(s.machine, wanted, fmt.Sprintf("It is reserved for %s.", timeline.SayTime(r.Start, p.now, p.zone)))
		}
	}
}

// displaces reports whether holding one more machine for so long would leave too
// few to load for a reservation in time. A user whose end is unknown is expected
// to have left.
func (p *Planner) displaces(f *fleet, hold time.Duration) bool {
	for _, r := range p.near(p.now.Add(hold)) {
		needed := timeline.Later(p.lastLoad(r), p.now)
		if !p.now.Add(hold).After(needed) {
			continue
		}
		left := 0
		for _, m := range f.machines {
			if m.State != Unavailable && (m.State != Held || needed.After(p.now) && !m.Until.After(needed)) {
				left++
			}
		}
		for _, other := range p.near(needed) {
			if !p.lastLoad(other).After(needed) && !other.end().Before(needed) {
				left -= other.Machines
			}
		}
		if left < 1 {
			return true
		}
	}
	return false
}
