package preloadsim

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sublet/internal/model/preload"
)

var monday = time.Date(2025, 3, 3, 0, 0, 0, 0, time.UTC)

// labs draws small labs whose times often coincide.
func labs() *rapid.Generator[Lab] {
	return rapid.Custom(func(t *rapid.T) Lab {
		lab := Lab{Machines: rapid.IntRange(1, 8).Draw(t, "machines")}
		for i := range rapid.IntRange(1, 6).Draw(t, "images") {
			lab.Images = append(lab.Images, preload.Image{Name: fmt.Sprint("image-", i), LoadTime: minutes(t, 0, 1, 12, 12, 45)})
		}
		lab.Requests = drawRequests(t, lab, monday)
		return lab
	})
}

func minutes(t *rapid.T, choices ...int) time.Duration {
	return time.Duration(rapid.SampledFrom(choices).Draw(t, "minutes")) * time.Minute
}

// drawRequests returns requests from the given time on, to follow the lab's own.
func drawRequests(t *rapid.T, lab Lab, at time.Time) (requests []preload.Request) {
	for i := range rapid.IntRange(1, 60).Draw(t, "requests") {
		name := rapid.SampledFrom(lab.Images).Draw(t, "image").Name
		requests = append(requests, preload.Request{Arrival: at, Image: name, Duration: minutes(t, 0, 1, 12, 30, 200), Row: len(lab.Requests) + i + 1})
		at = at.Add(minutes(t, 0, 1, 5, 12, 60, 2000))
	}
	return requests
}

func allSettings() *rapid.Generator[preload.Settings] {
	return rapid.Custom(func(t *rapid.T) preload.Settings {
		s := preload.Settings{
			Policy:    rapid.SampledFrom(append([]string{preload.Demand, preload.Demand}, preload.Policies()...)).Draw(t, "policy"),
			Threshold: rapid.IntRange(1, 3).Draw(t, "threshold"),
			Ties:      rapid.SampledFrom([]string{preload.TiesPopular, preload.TiesRandom}).Draw(t, "ties"),
			Limit:     rapid.IntRange(0, 4).Draw(t, "limit"),
			Budget:    rapid.SampledFrom([]float64{2, 1, 1.3}).Draw(t, "budget"),
			Seed:      rapid.Uint64Range(0, 3).Draw(t, "seed"),
		}
		if s.Policy != preload.Demand {
			s.Initial = rapid.SampledFrom([]string{"", preload.IPP1, preload.IPP2}).Draw(t, "initial")
		}
		return s
	})
}

func recorded(t rapid.TB, lab Lab, settings preload.Settings) (result Result, events []preload.Event) {
	t.Helper()
	result, err := Simulate(lab, settings, func(e preload.Event) { events = append(events, e) })
	if err != nil {
		t.Fatal(err)
	}
	return result, events
}

// auditor works the lab out again from its events alone.
type auditor struct {
	lab      Lab
	settings preload.Settings
	machines []audited
	// arrived counts the requests that have been assigned or blocked.
	arrived, blocked, loads int
	waited                  time.Duration
}

type audited struct {
	image       string
	ready, free time.Duration
	// holder is the request that has the machine, from its own load or its assign.
	holder int
}

func (a *auditor) loadTime(image string) time.Duration {
	return a.lab.Images[slices.IndexFunc(a.lab.Images, func(i preload.Image) bool { return i.Name == image })].LoadTime
}

func (a *auditor) count(is func(audited) bool) (n int) {
	for _, m := range a.machines {
		if is(m) {
			n++
		}
	}
	return n
}

// breach returns the rule that an event breaks, if any.
func (a *auditor) breach(e preload.Event) string {
	if a.count(func(m audited) bool { return m.holder != 0 && m.holder != e.Request && m.free < e.Time }) > 0 {
		return "a release is overdue"
	}
	if e.Kind != preload.ReleaseEvent && e.Request != 0 {
		if r := a.lab.Requests[a.arrived]; e.Request != r.Row || e.Image != r.Image || e.Time != r.Arrival.Sub(monday) {
			return "it is not the next request"
		}
	}
	if e.Kind == preload.BlockEvent {
		a.arrived++
		a.blocked++
		if a.count(func(m audited) bool { return m.holder == 0 || m.free <= e.Time }) > 0 {
			return "a machine was free"
		}
		return ""
	}
	m := &a.machines[e.Machine-1]
	switch e.Kind {
	case preload.LoadEvent:
		return a.load(e, m)
	case preload.AssignEvent:
		return a.assign(e, m)
	}
	if m.holder != e.Request || m.free != e.Time {
		return "the hold does not end here"
	}
	*m = audited{}
	return ""
}

func (a *auditor) load(e preload.Event, m *audited) string {
	spare := a.count(func(m audited) bool { return m.holder == 0 && m.image == e.Image })
	before := *m
	*m = audited{image: e.Image, ready: e.Time + a.loadTime(e.Image), holder: e.Request}
	a.loads++
	served := a.arrived - a.blocked + min(1, e.Request)
	switch s := a.settings; {
	case before.holder != 0:
		return "a user holds the machine"
	case e.Request != 0 && spare > 0:
		return "the request had a copy to take"
	case s.Policy == preload.Demand && float64(a.loads) > s.Budget*float64(served)+1e-9:
		return "it is over the budget"
	case e.Request != 0:
		return ""
	case s.Limit > 0 && a.count(func(m audited) bool { return m.holder == 0 && m.image != "" }) > s.Limit:
		return "too many machines preload"
	case s.Policy == preload.OPP4 && spare >= s.Threshold:
		return "it is over the threshold"
	case s.Policy != preload.Demand && before.image != "":
		return "only demand replaces a copy"
	}
	return ""
}

func (a *auditor) assign(e preload.Event, m *audited) string {
	ready := max(m.ready, e.Time)
	if m.image != e.Image || m.holder != 0 && m.holder != e.Request {
		return "the machine is held, or has another image"
	}
	if a.count(func(o audited) bool { return o.holder == 0 && o.image == e.Image && max(o.ready, e.Time) < ready }) > 0 {
		return "another copy was ready sooner"
	}
	m.holder, m.free = e.Request, ready+a.lab.Requests[a.arrived].Duration
	a.waited += ready - e.Time
	a.arrived++
	return ""
}

func TestEventsKeepTheRulesAndAddUpToTheResult(t *testing.T) {
	for range 4 {
		rapid.Check(t, func(t *rapid.T) {
			lab, settings := labs().Draw(t, "lab"), allSettings().Draw(t, "settings")
			result, events := recorded(t, lab, settings)
			a := auditor{lab: lab, settings: settings, machines: make([]audited, lab.Machines)}
			var last time.Duration
			for _, entry := range lab.Images {
				last = min(last, -entry.LoadTime)
			}
			for _, e := range events {
				if breach := a.breach(e); breach != "" || e.Time < last {
					t.Fatalf("%+v, after %v: %s", e, last, breach)
				}
				last = e.Time
			}
			meanWait := a.waited.Seconds() / float64(a.arrived-a.blocked)
			if a.arrived != len(lab.Requests) || a.count(func(m audited) bool { return m.holder != 0 }) > 0 ||
				result.Requests != a.arrived || result.Blocked != a.blocked || result.Loads != a.loads || math.Abs(result.MeanWait-meanWait) > 1e-6 {
				t.Fatalf("the result is %+v, and the events give %+v", result.Measures, a)
			}
		})
	}
}

// Two logs that agree up to a moment must give the same events up to it, in
// whatever order the images are named.
func TestAPolicyDoesNotSeeTheFuture(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		past, settings := labs().Draw(t, "lab"), allSettings().Draw(t, "settings")
		fork := past.Requests[len(past.Requests)-1].Arrival.Add(minutes(t, 1, 30, 3000))
		var before [2][]preload.Event
		for i := range before {
			lab := past
			lab.Images = rapid.Permutation(past.Images).Draw(t, "order")
			lab.Requests = slices.Concat(past.Requests, drawRequests(t, past, fork.Add(minutes(t, 0, 7, 500))))
			_, events := recorded(t, lab, settings)
			before[i] = slices.DeleteFunc(events, func(e preload.Event) bool { return e.Time >= fork.Sub(monday) })
		}
		if !slices.Equal(before[0], before[1]) {
			t.Fatalf("the future changed the past:\n%v\n%v", before[0], before[1])
		}
	})
}

// However users come, a class that the lab can hold finds its machines ready.
func TestReservationsAreReadyOnTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lab, settings := labs().Draw(t, "lab"), allSettings().Draw(t, "settings")
		start, left := monday.Add(minutes(t, -60, 5, 60, 300)), lab.Machines
		for left > 0 {
			r := preload.Reservation{Image: rapid.SampledFrom(lab.Images).Draw(t, "image").Name, Start: start, Duration: minutes(t, 0, 90)}
			r.Machines = rapid.IntRange(1, left).Draw(t, "seats")
			lab.Reservations = append(lab.Reservations, r)
			start, left = start.Add(minutes(t, 0, 10, 60, 2000)), left-r.Machines
		}
		if result, _ := recorded(t, lab, settings); *result.Reserved != (Reserved{Machines: lab.Machines, OnTime: lab.Machines}) {
			t.Fatalf("%+v", *result.Reserved)
		}
	})
}
