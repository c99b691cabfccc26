package preload

import "slices"

// People use images in turn, such as an editor and then a solver. So a request
// for one image is also a sign of those that have tended to follow it.
const (
	mostLeaders   = 6
	mostFollowers = 8
	// coldAfter is the load times without a request after which an image's return
	// counts in full as following another.
	coldAfter = 5
)

// follower is an image that has been asked for soon after another.
type follower struct {
	history *history
	count   float64
}

// follow credits a request, not yet recorded, to the images asked for in the load
// time before it.
func (f *forecast) follow(h *history) {
	now := f.activity.now
	f.leaders = slices.DeleteFunc(f.leaders, func(other *history) bool { return other == h })
	for _, leader := range f.leaders {
		if leader.age(now) < h.window() {
			leader.followedBy(h, min(1, h.age(now)/(coldAfter*h.window())))
		}
	}
	f.leaders = slices.Insert(f.leaders[:min(len(f.leaders), mostLeaders-1)], 0, h)
}

// followedBy keeps the most frequent followers. When the list is full, a newcomer
// wears the weakest down, and then takes its place.
func (h *history) followedBy(next *history, n float64) {
	weakest := 0
	for i := range h.followers {
		if h.followers[i].history == next {
			h.followers[i].count += n
			return
		}
		if h.followers[i].count < h.followers[weakest].count {
			weakest = i
		}
	}
	if len(h.followers) < mostFollowers {
		h.followers = append(h.followers, follower{next, n})
		return
	}
	h.followers[weakest].count -= n
	if h.followers[weakest].count < 0 {
		h.followers[weakest] = follower{next, n}
	}
}

// foretell passes a visit on to the image's followers, in their shares.
func (f *forecast) foretell(h *history, visit float64) {
	for _, next := range h.followers {
		next.history.fade(&f.activity)
		next.history.foretold.add(visit * next.count / (h.allVisits + 2))
		f.renew(next.history)
	}
}
