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
