package preload

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"sublet/internal/model/timeline"
)

// fewestCopies is the paper's OPP1 to OPP4: an empty machine loads the image that
// has the fewest copies. A copy that is still loading counts, which the paper
// leaves out; otherwise machines freed together would all load the same image.
type fewestCopies struct {
	catalogue *catalogue
	// countHeld adds the copies that users hold, as OPP2 does.
	countHeld bool
	// threshold is OPP4's K, or zero.
	threshold int
	// random breaks ties. If it is nil, the most requested image wins them.
	random *rand.Rand
}

func (*fewestCopies) observe(time.Time, *image) {}

func (r *fewestCopies) copies(of *image) int {
	if r.countHeld {
		return of.spare + of.held
	}
	return of.spare
}

func (r *fewestCopies) plan(f *fleet) time.Time {
	for at := f.vacancy(); at >= 0 && len(r.catalogue.listed) > 0; at = f.vacancy() {
		choose, tie := r.mostRequested, "is the most requested"
		if r.random != nil {
			choose, tie = r.drawn, "was drawn at random"
		}
		wanted := choose()
		if r.threshold > 0 && wanted.spare >= r.threshold {
			break
		}
		f.preload(at, wanted, fmt.Sprintf("Of the images with the fewest copies (%d), it %s.", r.copies(wanted), tie))
	}
	return time.Time{}
}

func (r *fewestCopies) mostRequested() (best *image) {
	for _, next := range r.catalogue.popular.order {
		if next.listed && (best == nil || r.copies(next) < r.copies(best)) {
			best = next
			if r.copies(best) == 0 {
				break
			}
		}
	}
	return best
}

func (r *fewestCopies) drawn() (best *image) {
	listed := r.catalogue.listed
	// In a large catalogue most images have no copy, and a few draws find one.
	for range 8 {
		if next := listed[r.random.IntN(len(listed))]; r.copies(next) == 0 {
			return next
		}
	}
	fewest, ties := math.MaxInt, 0
	for _, next := range listed {
		if r.copies(next) < fewest {
			fewest, ties = r.copies(next), 0
		}
		if r.copies(next) == fewest {
			ties++
			if r.random.IntN(ties) == 0 {
				best = next
			}
		}
	}
	return best
}

// worth runs the rule backwards, since the paper does not say which copy a
// request overwrites: the image with the most copies loses one.
func (r *fewestCopies) worth(_ *fleet, of *image) float64 {
	if r.random != nil {
		return r.random.Float64() - float64(r.copies(of))
	}
	return -1/float64(2+r.catalogue.popular.count(of)) - float64(r.copies(of))
}

// initial is the paper's IPP1 and IPP2. At the start, and as each day begins,
// empty machines bring every image up to the same number of copies.
type initial struct {
	// maximal shares all the machines out, as IPP1 does. IPP2 loads one of each.
	maximal bool
	// most caps the copies of an image, unless it is zero.
	most int
	due  time.Time
}

func (r *initial) plan(f *fleet) time.Time {
	if f.now.Before(r.due) || len(f.catalogue.listed) == 0 {
		return r.due
	}
	copies := r.copies(f)
	for round := range copies {
		for _, next := range f.catalogue.popular.order {
			if at := f.vacancy(); at >= 0 && next.listed && next.spare == round {
				f.preload(at, next, fmt.Sprintf("Each image starts the day with the same number of copies (%d).", copies))
			}
		}
	}
	r.due = timeline.Midnight(f.now, 1, f.now.Location())
	return r.due
}

func (r *initial) copies(f *fleet) int {
	if !r.maximal {
		return 1
	}
	machines := 0
	for _, m := range f.machines {
		if m.State != Unavailable {
			machines++
		}
	}
	if f.limit > 0 {
		machines = min(machines, f.limit)
	}
	copies := machines / len(f.catalogue.listed)
	if r.most > 0 {
		return min(copies, r.most)
	}
	return copies
}

// vclCopies is the number of free copies at which VCL passes an image over.
const vclCopies = 2

// vcl is Apache VCL's "Level 1" predictive loading: an empty machine loads the
// most used image that has fewer than two free copies. The busier the lab, the
// shorter the past that counts. Its first step, the image of a reservation within
// 50 minutes, is the Planner's under every policy.
//
// It follows VCL's Predictive/Level_1.pm, but for two things. It counts copies that are
// still loading, and it chooses again whenever a machine is empty, where VCL chooses
// once after each use.
type vcl struct {
	// requests are those within the longest window, oldest first.
	requests []pastRequest
	windows  []vclWindow
}

type pastRequest struct {
	at    time.Time
	image *image
}

// vclWindow counts the requests of the last so many days.
type vclWindow struct {
	// abovePercent is the share of machines not available beyond which it is used.
	abovePercent int
	days         int
	// size is how many of the latest requests it counts.
	size int
	ranking
}

func newVCL() *vcl {
	rule := &vcl{}
	for i, days := range []int{1, 2, 3, 4, 5, 10, 20, 30, 61} {
		rule.windows = append(rule.windows, vclWindow{abovePercent: 40 - 5*i, days: days})
	}
	return rule
}

func (r *vcl) observe(at time.Time, wanted *image) {
	r.requests = append(r.requests, pastRequest{at, wanted})
	for i := range r.windows {
		r.windows[i].size++
		r.windows[i].raise(wanted)
		r.expire(&r.windows[i], at)
	}
	r.requests = r.requests[len(r.requests)-r.windows[len(r.windows)-1].size:]
}

func (r *vcl) expire(w *vclWindow, now time.Time) {
	oldest := now.Add(-time.Duration(w.days) * timeline.Day)
	for ; w.size > 0 && !r.requests[len(r.requests)-w.size].at.After(oldest); w.size-- {
		w.lower(r.requests[len(r.requests)-w.size].image)
	}
}

func (r *vcl) window(f *fleet) *vclWindow {
	online, busy := 0, 0
	for at := range f.machines {
		switch f.machines[at].State {
		case Held, Loading:
			busy++
			online++
		case Empty, Ready:
			online++
		}
	}
	i := 0
	for i < len(r.windows)-1 && 100*busy <= r.windows[i].abovePercent*online {
		i++
	}
	r.expire(&r.windows[i], f.now)
	return &r.windows[i]
}

func (r *vcl) plan(f *fleet) time.Time {
	if f.vacancy() < 0 {
		return time.Time{}
	}
	w := r.window(f)
	for _, next := range w.order {
		if w.count(next) == 0 || f.vacancy() < 0 {
			break
		}
		for at := f.vacancy(); at >= 0 && next.listed && next.spare < vclCopies; at = f.vacancy() {
			f.preload(at, next, fmt.Sprintf("Of the images with fewer than two free copies, it is the most used (%d in %d d).", w.count(next), w.days))
		}
	}
	return time.Time{}
}

func (r *vcl) worth(_ *fleet, of *image) float64 {
	return float64(r.windows[len(r.windows)-1].count(of))
}
