package preload

import (
	"fmt"
	"time"

	"sublet/internal/model/timeline"
)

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
