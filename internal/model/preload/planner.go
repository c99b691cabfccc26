package preload

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"sublet/internal/model/timeline"
)

// policy is the part of a Planner that differs from one rule to the next.
type policy interface {
	// observe learns of a request. Times never go back.
	observe(at time.Time, wanted *image)
	// plan begins loads, and returns when it wants to be asked again, or zero.
	plan(f *fleet) time.Time
	// worth ranks the last free copy of an image. The lowest is given up first.
	worth(f *fleet, of *image) float64
}

// Planner runs one policy. The same calls in the same order give the same
// answers. It is not safe for concurrent use. A time before one that it has
// already been given counts as that one.
type Planner struct {
	settings  Settings
	policy    policy
	initial   *initial
	catalogue *catalogue
	budget    *budget
	fleet     fleet
	// reservations are in order of start.
	reservations []Reservation
	now          time.Time
	zone         *time.Location
}

// NewPlanner returns a planner that knows the catalogue and no request.
func NewPlanner(settings Settings, images []Image) (*Planner, error) {
	if err := settings.Check(); err != nil {
		return nil, err
	}
	s := settings.withDefaults()
	random := rand.New(rand.NewPCG(s.Seed, 1))
	c := &catalogue{byName: map[string]*image{}, random: random}
	p := &Planner{settings: s, catalogue: c, zone: cmp.Or(s.Zone, time.UTC)}
	p.budget = &budget{perRequest: s.Budget, balance: float64(s.Grant)}
	p.fleet = fleet{catalogue: c, limit: s.Limit}
	switch s.Policy {
	case OPP1:
		p.policy = &fewestCopies{catalogue: c, random: random}
	case OPP2:
		p.policy = &fewestCopies{catalogue: c, random: random, countHeld: true}
	case OPP3:
		p.policy = &fewestCopies{catalogue: c}
	case OPP4:
		rule := &fewestCopies{catalogue: c, threshold: s.Threshold}
		if s.Ties == TiesRandom {
			rule.random = random
		}
		p.policy = rule
	case VCL:
		p.policy = newVCL()
	case Demand:
		p.policy = &demand{p.budget, newForecast(c)}
	default:
		p.policy = onRequest{}
	}
	if s.Initial != "" {
		p.initial = &initial{maximal: s.Initial == IPP1}
		if s.Policy == OPP4 {
			p.initial.most = s.Threshold
		}
	}
	p.SetImages(images)
	return p, nil
}

// SetImages replaces the catalogue, whose order does not matter. An image that
// has left it is no longer preloaded, and a machine with it counts as empty. Its
// history is kept in case it comes back.
func (p *Planner) SetImages(images []Image) { p.catalogue.set(images) }

// AssumeZone gives the users' zone for the time before the first request. The zone
// of the settings, if there is one, takes precedence.
func (p *Planner) AssumeZone(zone *time.Location) { p.zone = cmp.Or(p.settings.Zone, zone) }

// Observe learns of a request that was served without this planner, such as one
// from a stored log. Give them oldest first.
func (p *Planner) Observe(request Request) {
	p.observe(request)
	p.budget.earn(len(p.fleet.machines))
	p.budget.spend()
}

func (p *Planner) observe(request Request) *image {
	p.zone = cmp.Or(p.settings.Zone, request.Arrival.Location())
	wanted := p.catalogue.find(request.Image)
	p.catalogue.popular.raise(wanted)
	p.policy.observe(p.advance(request.Arrival), wanted)
	return wanted
}

// advance moves the planner's clock, and returns it in the users' zone.
func (p *Planner) advance(now time.Time) time.Time {
	p.now = timeline.Later(p.now, now).In(p.zone)
	return p.now
}

// Assign learns of a request, and chooses its machine: one that has the image,
// else the one that will have it soonest, else the one whose loss costs least.
// It returns false if the request is blocked, because users or reservations hold
// every machine. The caller marks the machine Held, and then calls Plan.
func (p *Planner) Assign(request Request, machines []Machine) (Assignment, bool) {
	wanted := p.observe(request)
	f := p.survey(machines)
	at := f.soonest(wanted)
	if at < 0 {
		at = f.cheapest(p.policy)
	}
	if at < 0 {
		return Assignment{}, false
	}
	assignment := f.assignment(at, wanted)
	if p.displaces(f, assignment.Wait+request.Duration) {
		return Assignment{}, false
	}
	p.budget.earn(len(machines))
	if assignment.Found == Empty {
		p.budget.spend()
	}
	return assignment, true
}

// Plan says what to load now. Call it whenever a machine, the catalogue or the
// reservations change, and at the plan's Next. The loads are charged to the
// budget, so the caller begins them all, and shows them as Loading from then on.
func (p *Planner) Plan(now time.Time, machines []Machine) Plan {
	p.advance(now)
	f := p.survey(machines)
	p.loadReserved(f)
	next := p.nextSetAside()
	if p.initial != nil {
		next = timeline.Sooner(next, p.initial.plan(f))
	}
	next = timeline.Sooner(next, p.policy.plan(f))
	return Plan{Loads: slices.Clip(f.loads), Next: next}
}

func (p *Planner) survey(machines []Machine) *fleet {
	p.fleet.survey(p.now, machines)
	p.setAside(&p.fleet)
	return &p.fleet
}

// onRequest is the policy that preloads nothing.
type onRequest struct{}

func (onRequest) observe(time.Time, *image)         {}
func (onRequest) plan(*fleet) time.Time             { return time.Time{} }
func (onRequest) worth(_ *fleet, of *image) float64 { return -float64(of.spare) }

// Worth ranks the free copies of an image, as of the latest plan, for a caller that
// chooses machines by more than their images. Give up the lowest first.
func (p *Planner) Worth(image string) float64 {
	if of := p.catalogue.byName[image]; of != nil && of.spare > 0 {
		return p.policy.worth(&p.fleet, of)
	}
	return 0
}
