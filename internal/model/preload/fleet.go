package preload

import (
	"math"
	"time"
)

// slot is a policy's view of one machine.
type slot struct {
	// image is what the machine has or is held with; nil if it counts as empty.
	image *image
	// open is a free machine that is neither set aside nor given a load in this call.
	open bool
}

// fleet is the machines during one call, with the loads planned so far.
type fleet struct {
	catalogue *catalogue
	limit     int
	now       time.Time
	machines  []Machine
	slots     []slot
	// spare counts the copies of all images, as image.spare does.
	spare int
	// firstEmpty is where the search for an empty machine resumes.
	firstEmpty int
	// counted are the images whose counts the next survey must clear.
	counted []*image
	aside   []seat
	loads   []Load
}

func (f *fleet) survey(now time.Time, machines []Machine) {
	for _, old := range f.counted {
		old.spare, old.held = 0, 0
	}
	f.now, f.machines, f.spare, f.firstEmpty = now, machines, 0, 0
	f.counted, f.aside, f.loads = f.counted[:0], f.aside[:0], nil
	if len(f.slots) != len(machines) {
		f.slots = make([]slot, len(machines))
	}
	for at := range machines {
		m, s := &machines[at], &f.slots[at]
		held, copied := m.State == Held, m.State == Ready || m.State == Loading
		s.open = copied || m.State == Empty
		// Few machines change between calls, so the last image spares a look-up.
		if s.image == nil || s.image.name != m.Image {
			s.image = f.catalogue.byName[m.Image]
		}
		switch {
		case s.image == nil:
		case held:
			s.image.held++
			f.counted = append(f.counted, s.image)
		case copied && s.image.listed:
			f.count(s.image)
		default:
			s.image = nil
		}
	}
}

func (f *fleet) count(of *image) {
	of.spare++
	f.spare++
	f.counted = append(f.counted, of)
}

// full reports whether as many machines preload as may.
func (f *fleet) full() bool { return f.limit > 0 && f.spare >= f.limit }

// empty returns an open machine with no image, or -1.
func (f *fleet) empty() int {
	for ; f.firstEmpty < len(f.slots); f.firstEmpty++ {
		if s := f.slots[f.firstEmpty]; s.open && s.image == nil {
			return f.firstEmpty
		}
	}
	return -1
}

// vacancy returns an empty machine that may preload, or -1.
func (f *fleet) vacancy() int {
	if f.full() {
		return -1
	}
	return f.empty()
}

// wait returns how long until the copy on a machine is ready.
func (f *fleet) wait(at int) time.Duration {
	switch m := &f.machines[at]; {
	case m.State == Ready:
		return 0
	case m.Until.IsZero():
		return f.slots[at].image.loadTime
	default:
		return max(0, m.Until.Sub(f.now))
	}
}

// soonest returns the open machine that will have the image first, or -1.
func (f *fleet) soonest(wanted *image) int {
	best := -1
	for at, s := range f.slots {
		if !s.open || s.image != wanted {
			continue
		}
		if f.machines[at].State == Ready {
			return at
		}
		if best < 0 || f.wait(at) < f.wait(best) {
			best = at
		}
	}
	return best
}

// cheapest returns an empty machine, else the one with the least worth, or -1.
func (f *fleet) cheapest(rule policy) int {
	if at := f.empty(); at >= 0 {
		return at
	}
	at, _ := f.leastWorth(rule)
	return at
}

// leastWorth returns the open machine whose copy is worth least, or -1. Of one
// image's copies, it is the one that is furthest from ready.
func (f *fleet) leastWorth(rule policy) (int, float64) {
	worst, least := -1, math.Inf(1)
	for at, s := range f.slots {
		if !s.open || s.image == nil {
			continue
		}
		if worth := rule.worth(f, s.image); worth < least || worth == least && f.wait(at) > f.wait(worst) {
			worst, least = at, worth
		}
	}
	return worst, least
}

func (f *fleet) assignment(at int, wanted *image) Assignment {
	if f.slots[at].image != wanted {
		return Assignment{Machine: at, Found: Empty, Wait: wanted.loadTime}
	}
	return Assignment{Machine: at, Found: f.machines[at].State, Wait: f.wait(at)}
}

// take withdraws an open machine, and its copy, from the policy's choices.
func (f *fleet) take(at int) {
	s := &f.slots[at]
	s.open = false
	if s.image != nil {
		s.image.spare--
		f.spare--
	}
}

// preload plans a spare copy on an open machine.
func (f *fleet) preload(at int, wanted *image, reason string) {
	f.take(at)
	f.count(wanted)
	f.order(at, wanted, reason)
}

func (f *fleet) order(at int, wanted *image, reason string) {
	load := Load{Machine: at, Image: wanted.name, Reason: reason}
	if m := f.machines[at]; m.State != Empty {
		load.Replaces = m.Image
	}
	f.loads = append(f.loads, load)
}
