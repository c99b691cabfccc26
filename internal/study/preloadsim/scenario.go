package preloadsim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"sublet/internal/model/preload"
	"sublet/internal/model/timeline"
)

// LoadTimes say how long each image takes to load.
type LoadTimes struct {
	// Usual is for an image that ByImage does not name.
	Usual   time.Duration
	ByImage map[string]time.Duration
	// Growth is added to every load for each image in the catalogue after the
	// first, as in the paper's figure 5.
	Growth time.Duration
}

// Catalogue returns the named images, each once, with those in ByImage.
func (l LoadTimes) Catalogue(names []string) ([]preload.Image, error) {
	names = slices.AppendSeq(slices.Clone(names), maps.Keys(l.ByImage))
	slices.Sort(names)
	names = slices.Compact(names)
	if l.Growth.Hours()*float64(len(names)-1) > (365 * timeline.Day).Hours() {
		return nil, errors.New("with so many images, the growth makes a load take more than a year")
	}
	grown := (l.Growth * time.Duration(len(names)-1)).Round(time.Millisecond)
	images := make([]preload.Image, len(names))
	for i, name := range names {
		own, named := l.ByImage[name]
		if !named {
			own = l.Usual
		}
		images[i] = preload.Image{Name: name, LoadTime: own + grown}
	}
	return images, nil
}

// ImageNames lists the images of a log and of reservations, each once.
func ImageNames(log []preload.Request, reservations []preload.Reservation) []string {
	counts := requestCounts(log)
	for _, r := range reservations {
		counts[r.Image]++
	}
	return slices.Sorted(maps.Keys(counts))
}

func requestCounts(log []preload.Request) map[string]int {
	counts := map[string]int{}
	for _, r := range log {
		counts[r.Image]++
	}
	return counts
}

// Scenario describes a lab by the quantities that a study varies.
type Scenario struct {
	Machines int
	// Log is the requests. If it is nil, they are drawn from Model.
	Log   []preload.Request
	Model Poisson
	// TopImages keeps only the log's requests for so many of its most requested
	// images, unless it is zero.
	TopImages    int
	LoadTimes    LoadTimes
	Reservations []preload.Reservation
}

// Lab returns the lab that the scenario describes.
func (s Scenario) Lab() (lab Lab, err error) {
	lab = Lab{Machines: s.Machines, Requests: s.Log, Reservations: s.Reservations}
	var names []string
	if s.Log == nil {
		if err := s.Model.Check(); err != nil {
			return lab, err
		}
		lab.Requests, names = s.Model.Draw(), s.Model.Names()
	} else if s.TopImages > 0 {
		lab.Requests = mostRequested(s.Log, s.TopImages)
	}
	if lab.Images, err = s.LoadTimes.Catalogue(append(names, ImageNames(lab.Requests, s.Reservations)...)); err != nil {
		return lab, err
	}
	return lab, lab.Check()
}

func mostRequested(log []preload.Request, images int) []preload.Request {
	counts := requestCounts(log)
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
	for _, name := range names[min(images, len(names)):] {
		delete(counts, name)
	}
	return slices.DeleteFunc(slices.Clone(log), func(r preload.Request) bool { return counts[r.Image] == 0 })
}

// offered returns the lab's offered load with nothing preloaded: the machines
// that would be held on average, were there no end of them.
func (l Lab) offered() float64 {
	loadTimes := l.loadTimes()
	var held float64
	for _, r := range l.Requests {
		held += (loadTimes[r.Image] + r.Duration).Seconds()
	}
	return share(held, l.Requests[len(l.Requests)-1].Arrival.Sub(l.Requests[0].Arrival).Seconds())
}

// Poisson is the paper's synthetic workload. The paper does not tabulate its
// distributions, so these are ours: popularity follows Zipf's law, and durations
// are log-normal with a shape of 1.
type Poisson struct {
	Requests int
	// Rate is in requests a minute.
	Rate   float64
	Images int
	// Skew is Zipf's exponent. With 0, all images are equally popular.
	Skew         float64
	MeanDuration time.Duration
	Seed         uint64
}

// Check reports the first parameter that is out of range.
func (m Poisson) Check() error {
	const mostRequests, mostImages, mostMinutes = 5_000_000, 100_000, 30 * 365 * 24 * 60
	switch {
	case m.Requests < 1 || m.Requests > mostRequests:
		return fmt.Errorf("the number of requests must be from 1 to %d", mostRequests)
	case m.Images < 1 || m.Images > mostImages:
		return fmt.Errorf("the number of images must be from 1 to %d", mostImages)
	case !(m.Rate > 0 && m.Rate <= 60_000):
		return errors.New("the rate must be above 0, and at most 60000 requests a minute")
	case float64(m.Requests)/m.Rate > mostMinutes:
		return errors.New("so many requests at so low a rate would take more than 30 years, which is the limit")
	case !(m.Skew >= 0 && m.Skew <= 10):
		return errors.New("the skew must be from 0 to 10")
	case m.MeanDuration < 0 || m.MeanDuration > 30*timeline.Day:
		return errors.New("the mean duration must be at most 30 days")
	}
	return nil
}

// Names lists the images, the most popular first.
func (m Poisson) Names() []string {
	names := make([]string, m.Images)
	for i := range names {
		names[i] = fmt.Sprintf("generated-%d", i+1)
	}
	return names
}

// Draw returns the requests of a model that passes Check, from a Monday's
// midnight in UTC. Each takes the same random numbers whatever the parameters,
// which keeps the curves of a sweep smooth.
func (m Poisson) Draw() []preload.Request {
	names, cumulative, total := m.Names(), make([]float64, m.Images), 0.0
	for i := range cumulative {
		total += math.Pow(float64(i+1), -m.Skew)
		cumulative[i] = total
	}
	random := rand.New(rand.NewPCG(m.Seed, 2))
	at := time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	requests := make([]preload.Request, m.Requests)
	for i := range requests {
		rank, _ := slices.BinarySearch(cumulative, random.Float64()*total)
		duration := time.Duration(float64(m.MeanDuration) * math.Exp(random.NormFloat64()-0.5))
		requests[i] = preload.Request{Arrival: at, Image: names[rank], Duration: duration.Round(time.Millisecond), Row: i + 1}
		at = at.Add(time.Duration(random.ExpFloat64() / m.Rate * float64(time.Minute)).Round(time.Microsecond))
	}
	return requests
}

// erlangB returns the share of Poisson arrivals that find every machine held,
// given the offered load: the arrival rate times the mean time for which a
// machine is held.
func erlangB(machines int, offered float64) float64 {
	blocking := 1.0
	for n := 1; n <= machines; n++ {
		blocking = offered * blocking / (float64(n) + offered*blocking)
	}
	return blocking
}

// ErlangB returns the blocking that the formula gives for a lab whose requests were
// drawn from a Poisson model. It is nil unless nothing is preloaded or reserved.
func (l Lab) ErlangB(s preload.Settings) *float64 {
	if s.Policy != preload.None || s.Initial != "" || len(l.Reservations) > 0 {
		return nil
	}
	return new(erlangB(l.Machines, l.offered()))
}
