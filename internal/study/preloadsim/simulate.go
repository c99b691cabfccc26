// Package preloadsim simulates a lab under the preloading policies that the hub
// runs, and compares them.
package preloadsim

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"sublet/internal/model/pqueue"
	"sublet/internal/model/preload"
	"sublet/internal/model/timeline"
)

// maxWork limits machines times requests, with which the work of a simulation
// grows, since each event looks at every machine.
const maxWork = 2_000_000_000

// Lab is what a simulation is run on.
type Lab struct {
	Machines int
	// Images has every image that is requested or reserved.
	Images []preload.Image
	// Requests are in order of arrival. There is at least one.
	Requests []preload.Request
	// Reservations are known from the start.
	Reservations []preload.Reservation
}

// Check reports why the lab cannot be simulated, if it cannot.
func (l Lab) Check() error {
	switch {
	case l.Machines < 1 || l.Machines > preload.MaxMachines:
		return fmt.Errorf("the number of machines must be from 1 to %d", preload.MaxMachines)
	case len(l.Requests) == 0:
		return errors.New("there are no requests")
	case len(l.Reservations) > preload.MaxReservations:
		return fmt.Errorf("there are more than %d reservations, which is the limit", preload.MaxReservations)
	case int64(l.Machines)*int64(len(l.Requests)) > maxWork:
		return fmt.Errorf("machines times requests is more than %d, which is the limit; split the log", maxWork)
	case !slices.IsSortedFunc(l.Requests, func(a, b preload.Request) int { return a.Arrival.Compare(b.Arrival) }):
		return errors.New("the requests are not in order of arrival")
	}
	return nil
}

// loadTimes returns each image's, by name.
func (l Lab) loadTimes() map[string]time.Duration {
	byName := make(map[string]time.Duration, len(l.Images))
	for _, image := range l.Images {
		byName[image.Name] = image.LoadTime
	}
	return byName
}

// simulation drives a Planner as the live service does.
type simulation struct {
	planner  *preload.Planner
	machines []preload.Machine
	// rows gives the request that holds each machine.
	rows     []int
	releases pqueue.Queue[release]
	// loading are the machines that may be Loading.
	loading []int
	origin  time.Time
	now     time.Time
	tally   *tally
	emit    func(preload.Event)
}

// Simulate runs a policy on a lab, until the last user has left. Unless emit is
// nil, it is given every event in order. At one instant releases come first, then
// reservations, then requests; a load that a request begins precedes its assign.
func Simulate(lab Lab, settings preload.Settings, emit func(preload.Event)) (Result, error) {
	if err := lab.Check(); err != nil {
		return Result{}, err
	}
	planner, err := preload.NewPlanner(settings, lab.Images)
	if err != nil {
		return Result{}, err
	}
	if emit == nil {
		emit = func(preload.Event) {}
	}
	s := &simulation{planner: planner, origin: lab.Requests[0].Arrival, emit: emit, rows: make([]int, lab.Machines)}
	s.machines = slices.Repeat([]preload.Machine{{State: preload.Empty}}, lab.Machines)
	s.tally = newTally(lab, settings.Label())
	planner.AssumeZone(s.origin.Location())
	// The clock starts early enough for any load to be ready when it is first wanted.
	s.now = s.origin.Add(-s.tally.longestLoad)
	reservations := slices.Clone(lab.Reservations)
	slices.SortStableFunc(reservations, func(a, b preload.Reservation) int { return a.Start.Compare(b.Start) })
	for i := range reservations {
		r := &reservations[i]
		r.ID = strconv.Itoa(i)
		planner.Reserve(*r)
		s.now = timeline.Earlier(s.now, r.Start.Add(-s.tally.loadTimes[r.Image]))
	}
	s.run(lab.Requests, reservations)
	return s.tally.result(s.now.Sub(s.origin)), nil
}

func (s *simulation) run(requests []preload.Request, reservations []preload.Reservation) {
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
		if m.State == preload.Loading && !m.Until.After(now) {
			m.State = preload.Ready
		}
		return m.State != preload.Loading
	})
}

func (s *simulation) plan() time.Time {
	plan := s.planner.Plan(s.now, s.machines)
	for _, load := range plan.Loads {
		s.machines[load.Machine] = preload.Machine{State: preload.Loading, Image: load.Image, Until: s.now.Add(s.tally.loadTimes[load.Image])}
		s.loading = append(s.loading, load.Machine)
		s.record(preload.LoadEvent, load.Machine, load.Image, 0)
	}
	return plan.Next
}

func (s *simulation) arrive(request preload.Request) {
	assignment, served := s.planner.Assign(request, s.machines)
	s.tally.request(request, assignment, served)
	if !served {
		s.record(preload.BlockEvent, -1, request.Image, request.Row)
		return
	}
	s.hold(assignment, request)
}

func (s *simulation) claim(r preload.Reservation) {
	s.tally.reserved.Machines += r.Machines
	for range r.Machines {
		assignment, served := s.planner.Claim(s.now, r.ID, s.machines)
		if !served {
			break
		}
		s.tally.seat(r, assignment)
		s.hold(assignment, preload.Request{Image: r.Image, Duration: r.Duration})
	}
	s.planner.Cancel(r.ID)
}

func (s *simulation) hold(a preload.Assignment, request preload.Request) {
	if a.Found == preload.Empty {
		s.record(preload.LoadEvent, a.Machine, request.Image, request.Row)
	}
	s.record(preload.AssignEvent, a.Machine, request.Image, request.Row)
	until := s.now.Add(a.Wait + request.Duration)
	s.machines[a.Machine], s.rows[a.Machine] = preload.Machine{State: preload.Held, Image: request.Image, Until: until}, request.Row
	s.releases.Push(release{until, a.Machine})
}

func (s *simulation) release() {
	at := s.releases.Pop().machine
	s.record(preload.ReleaseEvent, at, s.machines[at].Image, s.rows[at])
	s.machines[at] = preload.Machine{State: preload.Empty}
}

func (s *simulation) record(kind preload.EventKind, machine int, image string, row int) {
	if kind == preload.LoadEvent {
		s.tally.load(image)
	}
	s.emit(preload.Event{Time: s.now.Sub(s.origin), Kind: kind, Machine: machine + 1, Image: image, Request: row})
}

type release struct {
	at      time.Time
	machine int
}

func (r release) Before(other release) bool { return r.at.Before(other.at) }
