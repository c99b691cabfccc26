package preload

import (
	"cmp"
	"slices"
	"time"

	"sublet/internal/model/regress"
	"sublet/internal/model/timeline"
)

const (
	// leastWatched is how many images are forecast, however few the machines.
	leastWatched = 200
	// shortestRenewal bounds the work when loads are quick.
	shortestRenewal = 30 * time.Second
	// A forecast changes slowly after a long silence. All of them stand for the
	// lab's silence over labSlowing, and an image's for its own over imageSlowing,
	// up to stalest.
	labSlowing, imageSlowing = 16, 1000
	stalest                  = 10 * minute
)

// forecast gives each image's chance of k or more requests within its load time.
// It is a chain of logistic models: of a first request, of a second given the
// first, and of each further one. They start from a plain guess, and learn from
// how their own forecasts turn out, so no weight belongs to one lab.
type forecast struct {
	catalogue *catalogue
	activity  activity
	// histories are by image id, and nil for an image that nobody has asked for.
	histories []*history
	// watched are the images that are forecast. The others are given no chance.
	watched     []*history
	mostWatched int
	// predecessors are the images last asked for, the latest first.
	predecessors []*history
	models       [3]*regress.Filter
	// due is when every forecast is next renewed. It is zero before any request.
	due time.Time
	// quietExamples counts the unlikely requests that did not come.
	quietExamples int
}

// example is a training example whose outcome is not yet known.
type example struct {
	inputs   inputs
	chance   float64
	end      float64
	requests int
	open     bool
}

// An image has two examples at a time, so that the models learn from both kinds of
// moment at which they are asked.
const (
	atRenewal = iota
	atRequest
	exampleKinds
)

func newForecast(c *catalogue) *forecast {
	const priorVariance = 0.1
	f := &forecast{catalogue: c, mostWatched: leastWatched}
	for i, prior := range [...]features{firstPrior, furtherPrior, furtherPrior} {
		f.models[i] = regress.NewFilter(prior[:], priorVariance)
	}
	return f
}

// fit makes room for the images that so many machines could hold.
func (f *forecast) fit(machines int) { f.mostWatched = max(f.mostWatched, 2*machines) }

func (f *forecast) observe(at time.Time, wanted *image) {
	f.advance(at)
	f.activity.moveTo(at)
	for len(f.histories) <= wanted.id {
		f.histories = append(f.histories, nil)
	}
	if f.histories[wanted.id] == nil {
		f.histories[wanted.id] = &history{image: wanted, now: f.activity.now, first: f.activity.now}
	}
	h := f.histories[wanted.id]
	for i := range h.examples {
		if t := &h.examples[i]; t.open && f.activity.now <= t.end {
			t.requests++
		}
	}
	f.follow(h)
	visit := h.record(&f.activity)
	f.activity.record(visit)
	f.renew(h)
	f.openExample(h, atRequest)
	f.predictSuccessors(h, visit)
	f.due = timeline.Sooner(f.due, at.Add(f.interval()))
}

// interval is the time between renewals in a busy lab.
func (f *forecast) interval() time.Duration {
	return max(f.catalogue.loadTime, shortestRenewal).Round(time.Second)
}

// advance makes the renewals that are due. They depend on the requests alone,
// and not on when a plan is asked for. They slow down while the lab is quiet.
func (f *forecast) advance(now time.Time) {
	for !f.due.IsZero() && !f.due.After(now) {
		f.activity.moveTo(f.due.In(now.Location()))
		for _, h := range f.watched {
			if now := f.activity.now; now-h.renewed >= min(h.age(now)/imageSlowing, stalest) {
				h.renewed = now
				f.renew(h)
				f.openExample(h, atRenewal)
			}
		}
		f.trim()
		quiet := time.Duration(f.activity.now-f.activity.last) * time.Second
		f.due = f.due.Add(max(f.interval(), (quiet / labSlowing).Round(time.Second)))
	}
}

// trim stops watching the images least used of late, once there are too many.
func (f *forecast) trim() {
	if len(f.watched) <= f.mostWatched+f.mostWatched/8 {
		return
	}
	slices.SortStableFunc(f.watched, func(a, b *history) int { return cmp.Compare(b.priority(), a.priority()) })
	for _, h := range f.watched[f.mostWatched:] {
		h.watched, h.examples = false, [exampleKinds]example{}
	}
	f.watched = f.watched[:f.mostWatched]
}

// renew learns from an image's examples that have ended, and forecasts it afresh.
func (f *forecast) renew(h *history) {
	if !h.watched {
		h.watched = true
		f.watched = append(f.watched, h)
	}
	for i := range h.examples {
		if t := &h.examples[i]; t.open && t.end <= f.activity.now {
			f.learn(t)
		}
	}
	h.updateInputs(&f.activity)
	h.chances = append(h.chances[:0], f.models[0].Chance(h.inputs.first[:]))
}

// openExample makes an example of an image's forecast, unless one of this kind is open.
func (f *forecast) openExample(h *history, kind int) {
	if t := &h.examples[kind]; !t.open {
		t.inputs, t.chance = h.inputs, h.chances[0]
		t.end, t.requests, t.open = f.activity.now+h.window(), 0, true
	}
}

func (f *forecast) learn(t *example) {
	t.open = false
	// Most examples are of unlikely requests that did not come, and one of those
	// stands for several. Their number is prime, so that it seldom keeps step with
	// the list of images.
	const unlikely, thinning = 0.02, 17
	if t.requests == 0 && t.chance < unlikely {
		f.quietExamples++
		if f.quietExamples%thinning == 0 {
			f.models[0].LearnLogistic(t.inputs.first[:], 0, thinning)
		}
		return
	}
	f.models[0].LearnLogistic(t.inputs.first[:], regress.Indicator(t.requests >= 1), 1)
	for k := 2; k <= t.requests+1; k++ {
		x := t.inputs.further(k)
		f.model(k).LearnLogistic(x[:], regress.Indicator(t.requests >= k), 1)
	}
}

// model returns the model of a kth request, given those before it.
func (f *forecast) model(k int) *regress.Filter { return f.models[min(k, len(f.models))-1] }

// chance returns the chance of k or more requests, for k from 1.
func (f *forecast) chance(of *image, k int) float64 {
	if of.id >= len(f.histories) || f.histories[of.id] == nil || !f.histories[of.id].watched {
		return 0
	}
	return f.atLeast(f.histories[of.id], k)
}

func (f *forecast) atLeast(h *history, k int) float64 {
	for n := len(h.chances); n < k; n++ {
		x := h.inputs.further(n + 1)
		h.chances = append(h.chances, h.chances[n-1]*f.model(n+1).Chance(x[:]))
	}
	return h.chances[k-1]
}

// mostWanted returns the image whose next copy has the best chance of use.
func (f *forecast) mostWanted() (best *image, chance float64) {
	for _, h := range f.watched {
		if h.chances[0] > chance && h.image.listed {
			if next := f.atLeast(h, h.image.spare+1); next > chance {
				best, chance = h.image, next
			}
		}
	}
	return best, chance
}
