package placement

import (
	"cmp"
	_ "embed" // for the default weights
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"gonum.org/v1/gonum/floats"

	"sublet/internal/model/forecast/week"
	"sublet/internal/model/regress"
	"sublet/internal/model/timeline"
)

// Weights are those of two regressions: of the rate of return, and of the hazard
// of finding the owner there at the start.
type Weights struct{ returns, occupied regression }

// Where each group of a regression's weights begins.
const (
	stateAt      = len(habitFeatures{})
	absenceAt    = stateAt + len(decays{})*len(stateFeatures{})
	featureCount = absenceAt + len(absenceFeatures{})
)

// regression gives the logarithm of a hazard as a weighted sum.
type regression [featureCount]float64

func (r *regression) habit(x *habitFeatures) float64 { return regress.Dot(r[:stateAt], x[:]) }

// state returns one sum for each of decayHours.
func (r *regression) state(x *stateFeatures) (sums decays) {
	for i := range sums {
		sums[i] = regress.Dot(r[stateAt+i*len(x):][:len(x)], x[:])
	}
	return sums
}

func (r *regression) absence(x *absenceFeatures) float64 { return regress.Dot(r[absenceAt:], x[:]) }

// weightsFile names the features in the order in which they are worked out.
func weightsFile() regress.File {
	names := []string{
		"usual", "constant", "usual_hinge_high", "usual_hinge_low", "room_lately", "room_weekday",
		"share", "share_lately", "hour", "hour_lately", "weekday",
	}
	for _, hours := range decayHours() {
		for _, name := range []string{
			"recent_3h", "recent_1d", "recent_4d", "room_recent_3h", "room_recent_1d", "room_recent_4d", "occupancy",
			"known", "idle_12m", "idle_2h", "idle_30h", "idle_120h", "missed", "missed_in_room", "missed_in_room_many",
		} {
			names = append(names, fmt.Sprintf("decay_%gh_%s", hours, name))
		}
	}
	names = append(names,
		"late", "missed_some", "missed_many", "missed_most", "missed_some_busy", "missed_many_busy", "missed_most_busy",
		"public", "public_late", "public_missed_many",
	)
	return regress.File{Version: 1, Decimals: 2, Regressions: []regress.Features{{Key: "returns", Names: names}, {Key: "occupied", Names: names}}}
}

//go:embed weights.json
var shipped []byte

var defaultWeights = sync.OnceValue(func() *Weights {
	w := new(Weights)
	weightsFile().MustUnmarshal(shipped, w.returns[:], w.occupied[:])
	return w
})

// DefaultWeights returns those that sublet ships, which Fit gives for a library, a lab
// and an office.
func DefaultWeights() *Weights { return defaultWeights() }

// MarshalJSON writes a weights file.
func (w *Weights) MarshalJSON() ([]byte, error) {
	return weightsFile().Marshal(w.returns[:], w.occupied[:])
}

// example is one outcome, whose hazard is scale × exp(weights·x).
type example struct {
	x                      [featureCount]float32
	scale, outcome, weight float64
}

// siteExamples are those of one site, for each regression.
type siteExamples struct{ returns, occupied []example }

// plainWeights take the usual rates as they are, and owe nothing to any trace.
func plainWeights() *Weights { return &Weights{regression{1}, regression{1}} }

// Fit returns the weights that best explain the sites. It leaves out those that are no
// longer than Memory, which have too few events to count for as much as the others.
func Fit(sites []timeline.Site) (*Weights, error) {
	var returns, occupied [][]example
	for _, site := range sites {
		if site.Trace.Extent().Duration() > Memory {
			s := sampleSite(site)
			returns, occupied = append(returns, s.returns), append(occupied, s.occupied)
		}
	}
	if len(returns) == 0 {
		return nil, fmt.Errorf("fitting needs a trace of over %d weeks", Memory/timeline.Week)
	}
	w := plainWeights()
	return w, cmp.Or(w.returns.fit(returns), w.occupied.fit(occupied))
}

// fit maximises the likelihood by Fisher scoring, with a prior whose mean is the
// weights so far. Each site's events count for as much as any other's.
func (r *regression) fit(bySite [][]example) error {
	const eventsOfASite, precision = 3000, 10
	newton := regress.Newton{Rounds: 10, Tolerance: 0.03, LongestStep: 1}
	fitted, err := newton.Fit(regress.NewPrior(r[:], precision), func(q *regress.Quadratic, weights []float64) {
		for _, examples := range bySite {
			addExamples(q, examples, eventsOfASite, weights)
		}
	})
	copy(r[:], fitted)
	return err
}

// sampleSite draws about the same number of requests from any site. Half of them
// start at once, and the others up to two weeks ahead.
func sampleSite(site timeline.Site) (s siteExamples) {
	const moments, requests = 3000, 60000
	draw, w, extent := rand.New(rand.NewPCG(1, 2)), NewWalk(site.Trace, site.Zone, plainWeights()), site.Trace.Extent()
	step := (extent.Duration() - week.WarmUp) / moments
	for from := extent.Start.Add(week.WarmUp); from.Before(extent.End); from = from.Add(step) {
		fleet := w.Fleet(from.Add(time.Duration(draw.Int64N(int64(step)))).Truncate(time.Second))
		candidates := drawMachines(fleet, requests/moments, draw)
		for _, r := range w.rooms {
			returns, use := r.learner.room.returns.roomLogRates(), r.learner.room.use.roomLogRates()
			for i, m := range r.trace {
				c := candidates[m.Name]
				if c == nil {
					continue
				}
				var habits [2][WeekHours]habitFeatures
				r.learner.machines[i].returns.habitFeatures(returns, &habits[0])
				r.learner.machines[i].use.habitFeatures(use, &habits[1])
				for _, lead := range []float64{0, math.Pow(2*WeekHours*4, draw.Float64()) / 4} {
					start := fleet.Now.Add(time.Duration(lead * float64(time.Hour)))
					span := timeline.Span{Start: start, End: start.Add(time.Duration(math.Pow(24, draw.Float64()) * float64(time.Hour)))}
					if span.End.Before(extent.End) && c.stillPresent(lead) < 0.05 {
						s.follow(m, c, &habits, span, newCutter(fleet.Now, span).of(site.Zone))
					}
				}
			}
		}
	}
	return s
}

// drawMachines returns up to about n machines whose state is known. Choices fall
// on the quiet ones, so those are drawn more often.
func drawMachines(fleet Fleet, n int, draw *rand.Rand) map[string]*candidate {
	known := slices.DeleteFunc(fleet.candidates(), func(c *candidate) bool { return !c.Known() })
	busy := func(c *candidate) float64 {
		return float64(c.model.usual[WeekHours]) / ((1 + c.missedInRoom) * (1 + c.missedInRoom))
	}
	slices.SortFunc(known, func(a, b *candidate) int { return cmp.Compare(busy(a), busy(b)) })
	drawn := map[string]*candidate{}
	for place, c := range known {
		if draw.Float64() < float64(n)/4/float64(place+1) {
			drawn[c.Name] = c
		}
	}
	return drawn
}

// follow adds the examples of one request, up to the first return or gap.
func (s *siteExamples) follow(m timeline.Machine, c *candidate, habits *[2][WeekHours]habitFeatures, span timeline.Span, pieces []piece) {
	add := func(to *[]example, span timeline.Span, habit habitFeatures, decays decays, absenceFeatures absenceFeatures, scale float64) (free bool) {
		met := m.Presences.Overlaps(span)
		if !met && m.Gaps.Overlaps(span) {
			return false
		}
		x := habit[:]
		for _, decay := range decays {
			x = append(x, floats.ScaleTo(make([]float64, len(c.state)), decay, c.state[:])...)
		}
		// Choices fall on the quiet machines, so those count for more.
		e := example{scale: scale, outcome: regress.Indicator(met), weight: 1 / math.Sqrt(0.1+math.Exp(habit[0])/(1+c.missedInRoom))}
		for i, value := range append(x, absenceFeatures[:]...) {
			e.x[i] = float32(value)
		}
		*to = append(*to, e)
		return !met
	}
	at, first, passed := span.Start, pieces[0], 0.0
	if first.lead > 0 && !add(&s.occupied, timeline.Span{Start: at, End: at.Add(time.Second)}, habits[1][first.hour], first.firstDecays, absenceFeatures{}, c.arrivalShare(first.lead)) {
		return
	}
	for _, p := range pieces {
		end := at.Add(time.Duration(p.length * float64(time.Hour)))
		x := absenceFeaturesOf(c.Room.public, float64(c.model.returns[p.hour]), passed, c.missed*p.decays[lasting], c.missedInRoom*p.decays[lasting])
		if !add(&s.returns, timeline.Span{Start: at, End: end}, habits[0][p.hour], p.decays, x, p.length) {
			return
		}
		at, passed = end, passed+p.length*float64(c.model.returns[p.hour])
	}
}

// addExamples adds one site's examples, scaled so that its events count for worth.
func addExamples(q *regress.Quadratic, examples []example, worth float64, w []float64) {
	var (
		x      [featureCount]float64
		events float64
	)
	for i := range examples {
		events += examples[i].weight * examples[i].outcome
	}
	if events == 0 {
		return
	}
	for i := range examples {
		e := &examples[i]
		for j, value := range e.x {
			x[j] = float64(value)
		}
		hazard, weight := min(e.scale*math.Exp(floats.Dot(w, x[:])), 20), e.weight*worth/events
		met := -math.Expm1(-hazard)
		// A quarter of the examples gives the curvature well enough.
		var curvature float64
		if i%4 == 0 {
			curvature = 4 * weight * hazard * hazard * (1 - met) / met
		}
		q.Add(x[:], weight*(e.outcome-met)*hazard/met, curvature)
	}
}
