package preloadsim

import (
	"cmp"
	"errors"
	"maps"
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
