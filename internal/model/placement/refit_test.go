package placement

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"sublet/internal/model/forecast/week"
	"sublet/internal/model/timeline"
	"sublet/test/testenv/sites"
)

const featureCount = len(traits{}) + len(fades{})*len(signs{}) + len(lull{})

// example is one outcome, whose hazard is scale × exp(weights·x).
type example struct {
	x                      [featureCount]float32
	scale, outcome, weight float64
}

// site is a trace with the examples of each regression.
type site struct {
	sites.Site
	returns, there []example
}

// plainWeights take the usual rates as they are, and owe nothing to any trace.
func plainWeights() *weights {
	return &weights{regression{habit: traits{1}}, regression{habit: traits{1}}}
}

// sample draws about the same number of requests from any site. Half of them
// start at once, and the others up to two weeks ahead.
func (s *site) sample() {
	const moments, requests = 3000, 60000
	draw, w, extent := rand.New(rand.NewPCG(1, 2)), newWalk(s.Trace, s.Zone, plainWeights()), s.Trace.Extent()
	step := (extent.Duration() - week.WarmUp) / moments
	for from := extent.Start.Add(week.WarmUp); from.Before(extent.End); from = from.Add(step) {
		fleet := w.fleet(from.Add(time.Duration(draw.Int64N(int64(step)))).Truncate(time.Second))
		outlooks := drawMachines(fleet, requests/moments, draw)
		for _, r := range w.rooms {
			returns, use := r.learner.room.returns.roomTraits(), r.learner.room.use.roomTraits()
			for i, m := range r.trace {
				o := outlooks[m.Name]
				if o == nil {
					continue
				}
				var habits [2][WeekHours]traits
				r.learner.pupils[i].returns.traits(returns, &habits[0])
				r.learner.pupils[i].use.traits(use, &habits[1])
				for _, lead := range []float64{0, math.Pow(2*WeekHours*4, draw.Float64()) / 4} {
					start := fleet.Now.Add(time.Duration(lead * float64(time.Hour)))
					span := timeline.Span{Start: start, End: start.Add(time.Duration(math.Pow(24, draw.Float64()) * float64(time.Hour)))}
					if span.End.Before(extent.End) && o.staying(lead) < 0.05 {
						s.follow(m, o, &habits, span, newCutter(fleet.Now, span).of(s.Zone))
					}
				}
			}
		}
	}
}

// drawMachines returns up to about n machines whose state is known. Choices fall
// on the quiet ones, so those are drawn more often.
func drawMachines(fleet Fleet, n int, draw *rand.Rand) map[string]*outlook {
	known := slices.DeleteFunc(fleet.outlooks(), func(o *outlook) bool { return !o.Present && !o.idle() })
	busy := func(o *outlook) float64 {
		return float64(o.desk.usual[WeekHours]) / ((1 + o.spurned) * (1 + o.spurned))
	}
	slices.SortFunc(known, func(a, b *outlook) int { return cmp.Compare(busy(a), busy(b)) })
	drawn := map[string]*outlook{}
	for place, o := range known {
		if draw.Float64() < float64(n)/4/float64(place+1) {
			drawn[o.Name] = o
		}
	}
	return drawn
}

// follow adds the examples of one request, up to the first return or gap.
func (s *site) follow(m timeline.Machine, o *outlook, habits *[2][WeekHours]traits, span timeline.Span, pieces []piece) {
	add := func(to *[]example, span timeline.Span, habit traits, fades fades, lull lull, scale float64) (free bool) {
		met := m.Presences.Overlaps(span)
		if !met && m.Gaps.Overlaps(span) {
			return false
		}
		x := habit[:]
		for _, fade := range fades {
			x = append(x, floats.ScaleTo(make([]float64, len(o.signs)), fade, o.signs[:])...)
		}
		// Choices fall on the quiet machines, so those count for more.
		e := example{scale: scale, outcome: indicator(met), weight: 1 / math.Sqrt(0.1+math.Exp(habit[0])/(1+o.spurned))}
		for i, value := range append(x, lull[:]...) {
			e.x[i] = float32(value)
		}
		*to = append(*to, e)
		return !met
	}
	at, first, passed := span.Start, pieces[0], 0.0
	if first.lead > 0 && !add(&s.there, timeline.Span{Start: at, End: at.Add(time.Second)}, habits[1][first.hour], first.firstFades, lull{}, o.opening(first.lead)) {
		return
	}
	for _, p := range pieces {
		end := at.Add(time.Duration(p.length * float64(time.Hour)))
		x := lullOf(o.Room.public, float64(o.desk.returns[p.hour]), passed, o.missed*p.fades[lasting], o.spurned*p.fades[lasting])
		if !add(&s.returns, timeline.Span{Start: at, End: end}, habits[0][p.hour], p.fades, x, p.length) {
			return
		}
		at, passed = end, passed+p.length*float64(o.desk.returns[p.hour])
	}
}

// fit maximises the likelihood by Fisher scoring, with a pull toward the plain
// weights. Each site's events count for as much as any other's.
func fit(t *testing.T, bySite [][]example) (r regression) {
	const n, eventsOfASite, firmness = featureCount, 3000, 10
	w := make([]float64, n)
	w[0] = 1
	for range 10 {
		gradient, curvature := make([]float64, n), make([]float64, n*n)
		for _, examples := range bySite {
			addSlopes(examples, eventsOfASite, w, gradient, curvature)
		}
		for i := range n {
			gradient[i] -= firmness * (w[i] - indicator(i == 0))
			curvature[i*n+i] += firmness
		}
		var (
			factors mat.Cholesky
			move    mat.VecDense
		)
		if !factors.Factorize(mat.NewSymDense(n, curvature)) || factors.SolveVecTo(&move, mat.NewVecDense(n, gradient)) != nil {
			t.Fatal("the traces do not determine the weights")
		}
		if floats.AddScaled(w, min(1, 1/move.Norm(2)), move.RawVector().Data); move.Norm(2) < 0.03 {
			break
		}
	}
	w = w[copy(r.habit[:], w):]
	for i := range r.signs {
		w = w[copy(r.signs[i][:], w):]
	}
	copy(r.lull[:], w)
	return r
}

func addSlopes(examples []example, worth float64, w, gradient, curvature []float64) {
	var (
		x      [featureCount]float64
		events float64
	)
	for i := range examples {
		events += examples[i].weight * examples[i].outcome
	}
	for i := range examples {
		e := &examples[i]
		for j, value := range e.x {
			x[j] = float64(value)
		}
		hazard, weight := min(e.scale*math.Exp(floats.Dot(w, x[:])), 20), e.weight*worth/events
		met := -math.Expm1(-hazard)
		floats.AddScaled(gradient, weight*(e.outcome-met)*hazard/met, x[:])
		// A quarter of the examples gives the curvature well enough.
		for row := 0; i%4 == 0 && row < len(x); row++ {
			floats.AddScaled(curvature[row*len(x)+row:(row+1)*len(x)], 4*weight*hazard*hazard*(1-met)/met*x[row], x[row:])
		}
	}
}

func fitWeights(t *testing.T, sampled []*site) *weights {
	var returns, there [][]example
	for _, s := range sampled {
		// A short trace has too few events to count for as much as the others.
		if s.Trace.Extent().Duration() > Memory {
			returns, there = append(returns, s.returns), append(there, s.there)
		}
	}
	return &weights{fit(t, returns), fit(t, there)}
}

func (r regression) String() string {
	list := func(w []float64) string {
		return "{" + strings.ReplaceAll(strings.Trim(fmt.Sprintf("%.2f", w), "[]"), " ", ", ") + "},\n"
	}
	text := "regression{\nhabit: traits" + list(r.habit[:]) + "signs: [...]signs{\n"
	for _, row := range r.signs {
		text += list(row[:])
	}
	return text + "},\nlull: lull" + list(r.lull[:]) + "}"
}

// TestRefit prints new weights, and scores each trace with those that the others give.
func TestRefit(t *testing.T) {
	var sampled []*site
	for i, s := range sites.Read(t, *traceFolder) {
		sampled = append(sampled, &site{Site: s})
		sampled[i].sample()
	}
	all := fitWeights(t, sampled)
	t.Logf("\nreturns: %v,\nthere: %v,", all.returns, all.there)
	for i, s := range sampled {
		t.Run(s.Name, func(t *testing.T) {
			others := fitWeights(t, slices.Delete(slices.Clone(sampled), i, i+1))
			trial := Trial{Count: min(10, (len(s.Trace)+3)/4), Length: 4 * time.Hour}
			score := trial.score(newWalk(s.Trace, s.Zone, others), func(_, _ int64) {})
			t.Logf("%d machines: %s", trial.Count, describeScore(score))
			if score.Likely.Count > 0 && score.Likely.Observed() < 0.75 {
				t.Error("too few of the likely choices held")
			}
		})
	}
}

func describeScore(s Score) string {
	total, jobs := s.Chances.Total(), float64(s.Working.Jobs)
	text := fmt.Sprintf("%d requests, %d hidden; %.3f likely, of which %.3f held, given %.3f; Brier %.4f, as a product %.4f\n",
		total.Count, s.Hidden, float64(s.Likely.Count)/float64(total.Count), s.Likely.Observed(), s.Likely.Forecast(), total.Brier(), s.Products.Total().Brier())
	text += fmt.Sprintf("%d jobs interrupted: chosen %.3f, idle longest %.3f, random %.3f\n", s.Working.Jobs, s.Working.Chosen/jobs, s.Working.Longest/jobs, s.Working.Random/jobs)
	return text + describeTenths(&s.Chances)
}
