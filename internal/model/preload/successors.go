package preload

import "slices"

// People use images in turn, such as an editor and then a solver. So a request
// for one image also predicts those that have tended to follow it.
const (
	mostPredecessors = 6
	mostSuccessors   = 8
	// coldAfter is the load times without a request after which an image's return
	// counts in full as following another.
	coldAfter = 5
)

// successor is an image that has been asked for soon after another.
type successor struct {
	history *history
	count   float64
}

// follow credits a request, not yet recorded, to the images asked for in the load
// time before it.
func (f *forecast) follow(h *history) {
	now := f.activity.now
	f.predecessors = slices.DeleteFunc(f.predecessors, func(other *history) bool { return other == h })
	for _, predecessor := range f.predecessors {
		if predecessor.age(now) < h.window() {
			predecessor.followedBy(h, min(1, h.age(now)/(coldAfter*h.window())))
		}
	}
	f.predecessors = slices.Insert(f.predecessors[:min(len(f.predecessors), mostPredecessors-1)], 0, h)
}

// followedBy keeps the most frequent successors. When the list is full, a newcomer
// wears the weakest down, and then takes its place.
func (h *history) followedBy(next *history, n float64) {
	weakest := 0
	for i := range h.successors {
		if h.successors[i].history == next {
			h.successors[i].count += n
			return
		}
		if h.successors[i].count < h.successors[weakest].count {
			weakest = i
		}
	}
	if len(h.successors) < mostSuccessors {
		h.successors = append(h.successors, successor{next, n})
		return
	}
	h.successors[weakest].count -= n
	if h.successors[weakest].count < 0 {
		h.successors[weakest] = successor{next, n}
	}
}

// predictSuccessors passes a visit on to the image's successors, in their shares.
func (f *forecast) predictSuccessors(h *history, visit float64) {
	for _, next := range h.successors {
		next.history.decay(&f.activity)
		next.history.predicted.add(visit * next.count / (h.allVisits + 2))
		f.renew(next.history)
	}
}
