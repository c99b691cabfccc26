package preloadsim

import (
	"cmp"
	"slices"
	"time"

	"sublet/internal/model/preload"
	"sublet/internal/model/timeline"
)

// Measures are how requests fared: all of them, or those for one image.
type Measures struct {
	Requests int `json:"requests"`
	Blocked  int `json:"blocked"`
	// Blocking is blocked requests over requests.
	Blocking float64 `json:"blocking"`
	// MeanWait, in seconds, and HitRate are over the requests that were not
	// blocked. A hit is one that did not wait.
	MeanWait float64 `json:"mean_wait_s"`
	HitRate  float64 `json:"hit_rate"`
	// Loads counts every load begun, finished or not.
	Loads           int     `json:"loads"`
	LoadsPerRequest float64 `json:"loads_per_request"`
	// Utilisation is the share of all machines' time for which users held them,
	// waits included, from the first arrival to the last release.
	Utilisation float64 `json:"utilisation"`
	// Histogram has a bin for no wait, and then bins of equal width.
	Histogram []Bin `json:"wait_histogram"`

	waited, held float64
}

// Bin counts the waits above the bin before it, up to and including its own bound.
type Bin struct {
	UpTo     timeline.Seconds `json:"up_to_s"`
	Requests int              `json:"requests"`
}

// ImageMeasures are the measures of one image.
type ImageMeasures struct {
	Image    string           `json:"image"`
	LoadTime timeline.Seconds `json:"load_time_s"`
	Measures
}

// Reserved is how reservations fared, counted in machines. They are no part of
// the requests.
type Reserved struct {
	Machines int `json:"machines"`
	OnTime   int `json:"on_time"`
	Late     int `json:"late"`
	// Unserved found no machine at their start.
	Unserved int `json:"unserved"`
}

// Result is the outcome of a simulation.
type Result struct {
	Policy   string `json:"policy"`
	Machines int    `json:"machines"`
	Measures
	// WaitRatio is the waiting over what the same requests, with nothing
	// preloaded, would have waited. It is 0 if loads take no time.
	WaitRatio float64   `json:"wait_ratio"`
	Reserved  *Reserved `json:"reserved,omitempty"`
	// Images are in falling order of requests.
	Images []ImageMeasures `json:"images,omitempty"`
}

const histogramBins = 6

// tally adds a simulation up as it runs.
type tally struct {
	policy      string
	loadTimes   map[string]time.Duration
	longestLoad time.Duration
	lab         Lab
	all         Measures
	images      map[string]*Measures
	reserved    Reserved
	// unaided is the seconds that the served requests would wait with no preloading.
	unaided float64
}

func newTally(lab Lab, policy string) *tally {
	t := &tally{policy: policy, loadTimes: lab.loadTimes(), lab: lab, images: map[string]*Measures{}}
	for _, image := range lab.Images {
		t.longestLoad = max(t.longestLoad, image.LoadTime)
	}
	t.all.Histogram = t.bins()
	return t
}

func (t *tally) bins() []Bin {
	bins := make([]Bin, histogramBins+1)
	for i := range bins {
		bins[i].UpTo = timeline.Seconds(t.longestLoad * time.Duration(i) / histogramBins)
	}
	return bins
}

// both returns the measures of all images, and of this one.
func (t *tally) both(image string) [2]*Measures {
	own := t.images[image]
	if own == nil {
		own = &Measures{Histogram: t.bins()}
		t.images[image] = own
	}
	return [2]*Measures{&t.all, own}
}

func (t *tally) load(image string) {
	for _, m := range t.both(image) {
		m.Loads++
	}
}

func (t *tally) request(r preload.Request, a preload.Assignment, served bool) {
	if served {
		t.unaided += t.loadTimes[r.Image].Seconds()
	}
	for _, m := range t.both(r.Image) {
		m.Requests++
		if !served {
			m.Blocked++
			continue
		}
		m.waited += a.Wait.Seconds()
		m.held += (a.Wait + r.Duration).Seconds()
		m.Histogram[slices.IndexFunc(m.Histogram, func(b Bin) bool { return a.Wait <= time.Duration(b.UpTo) })].Requests++
	}
}

func (t *tally) seat(r preload.Reservation, a preload.Assignment) {
	if a.Wait == 0 {
		t.reserved.OnTime++
	} else {
		t.reserved.Late++
	}
	// Time before the first arrival lies outside the span of the utilisation.
	early := max(0, t.lab.Requests[0].Arrival.Sub(r.Start))
	for _, m := range t.both(r.Image) {
		m.held += max(0, a.Wait+r.Duration-early).Seconds()
	}
}

func (t *tally) result(span time.Duration) Result {
	capacity := span.Seconds() * float64(t.lab.Machines)
	result := Result{Policy: t.policy, Machines: t.lab.Machines, Measures: t.all.finished(capacity), WaitRatio: share(t.all.waited, t.unaided)}
	if r := t.reserved; r.Machines > 0 {
		r.Unserved = r.Machines - r.OnTime - r.Late
		result.Reserved = &r
	}
	for name, m := range t.images {
		result.Images = append(result.Images, ImageMeasures{name, timeline.Seconds(t.loadTimes[name]), m.finished(capacity)})
	}
	slices.SortFunc(result.Images, func(a, b ImageMeasures) int {
		return cmp.Or(cmp.Compare(b.Requests, a.Requests), cmp.Compare(a.Image, b.Image))
	})
	return result
}

func (m Measures) finished(capacity float64) Measures {
	requests, served := float64(m.Requests), float64(m.Requests-m.Blocked)
	m.Blocking, m.LoadsPerRequest = share(float64(m.Blocked), requests), share(float64(m.Loads), requests)
	m.MeanWait, m.HitRate = share(m.waited, served), share(float64(m.Histogram[0].Requests), served)
	m.Utilisation = share(m.held, capacity)
	return m
}

// share divides, and gives 0 for a share of nothing.
func share(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return part / whole
}
