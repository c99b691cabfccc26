package preload

import (
	"math"
	"slices"
)

const (
	// deepest is the number of copies whose past use is counted one by one.
	deepest = 16
	// sessionGap is the pause after which a request counts as a whole new session.
	sessionGap = 2 * hour
)

// history is what is remembered of one image's requests.
//
// A burst says less about tomorrow than its size suggests, so requests are
// counted in three ways. Each is one request. It is a whole visit if a load time
// has passed since the one before, and a whole session after sessionGap; sooner,
// it is that share of one.
type history struct {
	image *image
	// now is the time to which the counts have faded, and first that of the first request.
	now, first float64
	// arrivals are the latest request and those within a load time before it.
	arrivals                   []float64
	requests, visits, sessions decayedCount
	// predicted counts the visits to be expected from those to other images.
	predicted  decayedCount
	successors []successor
	// saved[k] is the waiting, in load times, that copy k+1 would have saved. It
	// fades only at a request, since it is the ratios that matter.
	saved     []decayedCount
	byHour    [24]float64
	allVisits float64
	// labVisits is the lab's count of visits at the latest request.
	labVisits float64

	watched bool
	// renewed is the time of its latest regular renewal.
	renewed float64
	inputs  inputs
	// chances[k] is that of more than k requests. It grows as it is asked for.
	chances  []float64
	examples [exampleKinds]example
}

// window is the image's load time in seconds, and at least 1.
func (h *history) window() float64 { return max(h.image.loadTime.Seconds(), 1) }

// age is the time since the latest request, which is infinite if there was none.
func (h *history) age(now float64) float64 {
	if len(h.arrivals) == 0 {
		return math.Inf(1)
	}
	return now - h.arrivals[len(h.arrivals)-1]
}

// priority ranks the images that are worth forecasting.
func (h *history) priority() float64 { return h.sessions[fiveDays] + h.sessions[month]/10 }

func (h *history) decay(a *activity) {
	if a.now > h.now {
		factors := a.decayFactors(a.now - h.now)
		h.requests.decay(factors)
		h.visits.decay(factors)
		h.sessions.decay(factors)
		h.predicted.decay(factors)
		h.now = a.now
	}
}

// record counts a request, and returns how much of a visit it is.
func (h *history) record(a *activity) (visit float64) {
	h.decay(a)
	h.recordSavings(a.now)
	age := h.age(a.now)
	visit = min(1, age/h.window())
	h.requests.add(1)
	h.visits.add(visit)
	h.sessions.add(min(1, age/sessionGap))
	h.allVisits += visit
	h.labVisits = a.allVisits
	hourly(h.byHour[:]).add(a.hour, visit)
	h.arrivals = append(h.within(a.now), a.now)
	return visit
}

// within returns the arrivals of the last load time.
func (h *history) within(now float64) []float64 {
	at, _ := slices.BinarySearch(h.arrivals, now-h.window())
	return h.arrivals[at:]
}

// recordSavings shares one request's load time out among the copies. With k of
// them, each replaced as it is taken, the request gets the one that began to load
// k requests ago.
func (h *history) recordSavings(now float64) {
	factors := decayFactors(h.age(now))
	for k := range h.saved {
		h.saved[k].decay(&factors)
	}
	for k, covered := 0, 0.0; covered < 1 && k < deepest; k++ {
		loaded := 1.0
		if k < len(h.arrivals) {
			loaded = min(1, (now-h.arrivals[len(h.arrivals)-1-k])/h.window())
		}
		if k == len(h.saved) {
			h.saved = append(h.saved, decayedCount{})
		}
		h.saved[k].add(loaded - covered)
		covered = loaded
	}
}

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
