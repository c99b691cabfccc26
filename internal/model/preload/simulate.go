package preload

import (
	"container/heap"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"sublet/internal/model/timeline"
)

// The limits of one simulation. Each event looks at every machine, so the work
// grows with machines times requests.
const (
	MaxMachines     = 10_000
	MaxReservations = 2_000
	maxWork         = 2_000_000_000
)

// Lab is what a simulation is run on.
type Lab struct {
	Machines int
	// Images has every image that is requested or reserved.
	Images []Image
	// Requests are in order of arrival. There is at least one.
	Requests []Request
	// Reservations are known from the start.
	Reservations []Reservation
}

// EventKind is what happened to a machine or a request.
type EventKind string

// The kinds of event.
const (
	LoadEvent    EventKind = "load"
	AssignEvent  EventKind = "assign"
	ReleaseEvent EventKind = "release"
	BlockEvent   EventKind = "block"
)

// Event is one step of a simulation.
type Event struct {
	// Time counts from the first arrival.
	Time time.Duration
	Kind EventKind
	// Machine counts from 1, and is 0 for a block.
	Machine int
	Image   string
	// Request is the request's Row, or 0 for a preload or a reservation.
	Request int
}

// Check reports why the lab cannot be simulated, if it cannot.
func (l Lab) Check() error {
	switch {
	case l.Machines < 1 || l.Machines > MaxMachines:
		return fmt.Errorf("the number of machines must be from 1 to %d", MaxMachines)
	case len(l.Requests) == 0:
		return errors.New("there are no requests")
	case len(l.Reservations) > MaxReservations:
		return fmt.Errorf("there are more than %d reservations, which is the limit", MaxReservations)
	case int64(l.Machines)*int64(len(l.Requests)) > maxWork:
		return fmt.Errorf("machines times requests is more than %d, which is the limit; split the log", maxWork)
	case !slices.IsSortedFunc(l.Requests, func(a, b Request) int { return a.Arrival.Compare(b.Arrival) }):
		return errors.New("the requests are not in order of arrival")
	}
	return nil
}

// simulation drives a Planner as the live service does.
type simulation struct {
	planner  *Planner
	machines []Machine
	// rows gives the request that holds each machine.
	rows     []int
	releases releases
	// loading are the machines that may be Loading.
	loading []int
	origin  time.Time
	now     time.Time
	tally   *tally
	emit    func(Event)
}

// Simulate runs a policy on a lab, until the last user has left. Unless emit is
// nil, it is given every event in order. At one instant releases come first, then
// reservations, then requests; a load that a request begins precedes its assign.
func Simulate(lab Lab, settings Settings, emit func(Event)) (Result, error) {
	if err := lab.Check(); err != nil {
		return Result{}, err
	}
	planner, err := NewPlanner(settings, lab.Images)
	if err != nil {
		return Result{}, err
	}
	if emit == nil {
		emit = func(Event) {}
	}
	s := &simulation{planner: planner, origin: lab.Requests[0].Arrival, emit: emit, rows: make([]int, lab.Machines)}
	s.machines = slices.Repeat([]Machine{{State: Empty}}, lab.Machines)
	s.tally = newTally(lab, planner)
	if settings.Zone == nil {
		planner.zone = s.origin.Location()
	}
	s.now = s.origin.Add(-planner.catalogue.longestLoad)
	for i, r := range lab.Reservations {
		r.ID = strconv.Itoa(i)
		planner.Reserve(r)
		s.now = timeline.Earlier(s.now, planner.lastLoad(r))
	}
	s.run(lab.Requests, slices.Clone(planner.reservations))
	return s.tally.result(s.now.Sub(s.origin)), nil
}

func (s *simulation) run(requests []Request, reservations []Reservation) {
	for {
		wake := s.plan()
		var release, start, arrival time.Time
		if len(s.releases) > 0 {
			release = s.releases[0].at
		}
		if len(reservations) > 0 {
			start = reservations[0].Start
		}
		if len(requests) > 0 {
			arrival = requests[0].Arrival
		}
		next := timeline.Sooner(release, timeline.Sooner(start, arrival))
		if next.IsZero() {
			return
		}
		s.moveTo(timeline.Sooner(next, wake))
		switch {
		case s.now.Equal(release):
			s.release()
		case s.now.Equal(start):
			s.claim(reservations[0])
			reservations = reservations[1:]
		case s.now.Equal(arrival):
			s.arrive(requests[0])
			requests = requests[1:]
		}
	}
}

func (s *simulation) moveTo(now time.Time) {
	s.now = now
	s.loading = slices.DeleteFunc(s.loading, func(at int) bool {
		m := &s.machines[at]
		if m.State == Loading && !m.Until.After(now) {
			m.State = Ready
		}
		return m.State != Loading
	})
}

func (s *simulation) plan() time.Time {
	plan := s.planner.Plan(s.now, s.machines)
	for _, load := range plan.Loads {
		s.machines[load.Machine] = Machine{State: Loading, Image: load.Image, Until: s.now.Add(s.planner.catalogue.find(load.Image).loadTime)}
		s.loading = append(s.loading, load.Machine)
		s.record(LoadEvent, load.Machine, load.Image, 0)
	}
	return plan.Next
}

func (s *simulation) arrive(request Request) {
	assignment, served := s.planner.Assign(request, s.machines)
	s.tally.request(request, assignment, served)
	if !served {
		s.record(BlockEvent, -1, request.Image, request.Row)
		return
	}
	s.hold(assignment, request)
}

func (s *simulation) claim(r Reservation) {
	s.tally.reserved.Machines += r.Machines
	for range r.Machines {
		assignment, served := s.planner.Claim(s.now, r.ID, s.machines)
		if !served {
			break
		}
		s.tally.seat(r, assignment)
		s.hold(assignment, Request{Image: r.Image, Duration: r.Duration})
	}
	s.planner.Cancel(r.ID)
}

func (s *simulation) hold(a Assignment, request Request) {
	if a.Found == Empty {
		s.record(LoadEvent, a.Machine, request.Image, request.Row)
	}
	s.record(AssignEvent, a.Machine, request.Image, request.Row)
	until := s.now.Add(a.Wait + request.Duration)
	s.machines[a.Machine], s.rows[a.Machine] = Machine{State: Held, Image: request.Image, Until: until}, request.Row
	heap.Push(&s.releases, release{until, a.Machine})
}

func (s *simulation) release() {
	at := heap.Pop(&s.releases).(release).machine
	s.record(ReleaseEvent, at, s.machines[at].Image, s.rows[at])
	s.machines[at] = Machine{State: Empty}
}

func (s *simulation) record(kind EventKind, machine int, image string, row int) {
	if kind == LoadEvent {
		s.tally.load(image)
	}
	s.emit(Event{Time: s.now.Sub(s.origin), Kind: kind, Machine: machine + 1, Image: image, Request: row})
}

type release struct {
	at      time.Time
	machine int
}

// releases is a heap, with the earliest first.
type releases []release

func (r releases) Len() int           { return len(r) }
func (r releases) Less(i, j int) bool { return r[i].at.Before(r[j].at) }
func (r releases) Swap(i, j int)      { r[i], r[j] = r[j], r[i] }
func (r *releases) Push(x any)        { *r = append(*r, x.(release)) }

func (r *releases) Pop() any {
	last := (*r)[len(*r)-1]
	*r = (*r)[:len(*r)-1]
	return last
}
