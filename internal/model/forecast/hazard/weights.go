package hazard

import (
	"cmp"
	_ "embed" // for the default weights
	"fmt"
	"sync"

	"sublet/internal/model/regress"
	"sublet/internal/model/timeline"
)

// Weights are what a forecaster starts from: one set for a machine that is
// alone, and one for a machine that sees its room.
type Weights struct{ solo, room []float64 }

func zeroWeights() Weights { return Weights{make([]float64, soloCount), make([]float64, allCount)} }

func weightsFile() regress.File {
	names := featureNames()
	return regress.File{Version: 1, Decimals: 4, Regressions: []regress.Features{{Key: "solo", Names: names[:soloCount]}, {Key: "room", Names: names}}}
}

//go:embed weights.json
var shipped []byte

var defaultWeights = sync.OnceValue(func() Weights {
	w := zeroWeights()
	weightsFile().MustUnmarshal(shipped, w.solo, w.room)
	return w
})

// DefaultWeights returns those that sublet ships.
func DefaultWeights() Weights { return defaultWeights() }

// MarshalJSON writes a weights file.
func (w Weights) MarshalJSON() ([]byte, error) { return weightsFile().Marshal(w.solo, w.room) }

// UnmarshalJSON reads a weights file, which must give every weight.
func (w *Weights) UnmarshalJSON(text []byte) error {
	*w = zeroWeights()
	return weightsFile().Unmarshal(text, w.solo, w.room)
}

const (
	// MinReturns is the least that weights can be fitted to.
	MinReturns = 500
	// sampledReturns bounds what is kept of one trace, and siteReturns what it
	// counts for, so that one large site does not drown the others.
	sampledReturns = 15000
	siteReturns    = 3000
	// ridge is the precision, for each return, of a prior that a weight is 0. The
	// spline has a far weaker prior, of a return every seven hours.
	ridge, splineRidge, splineMean = 3e-3, 1e-5, -6
)

// example is a sampled step, which stands for so many returns and minutes.
type example struct {
	x                features
	returns, minutes float64
}

// Fit returns the weights that best explain the sites' returns. It owes nothing
// to the default weights.
func Fit(sites []timeline.Site) (Weights, error) {
	var (
		examples []example
		returns  float64
	)
	for _, site := range sites {
		sampled, counted := sampleSteps(site)
		examples, returns = append(examples, sampled...), returns+counted
	}
	if returns < MinReturns {
		return Weights{}, fmt.Errorf("the traces hold %.0f returns, and fitting needs at least %d", returns, MinReturns)
	}
	solo, soloErr := fitRate(examples, priorFor(soloCount, returns))
	room, roomErr := fitRate(examples, priorFor(allCount, returns))
	return Weights{solo, room}, cmp.Or(soloErr, roomErr)
}

// sampleSteps takes an even share of the site's returns, and takes steps in
// proportion to a rough guess at their rate. It also returns what they count for.
func sampleSteps(site timeline.Site) (examples []example, counted float64) {
	var presences float64
	for _, machine := range site.Trace {
		presences += float64(len(machine.Presences))
	}
	share, weight := min(1, sampledReturns/presences), min(1, siteReturns/presences)
	var returnsCarry, stepsCarry float64
	onStep := func(s *step, minutes, returns float64) {
		returnsCarry += returns * share
		if returnsCarry >= 1 {
			returnsCarry--
			examples, counted = append(examples, example{x: s.x, returns: weight / share}), counted+weight/share
		}
		guess := s.usual[allReturns] + 0.3/(float64(s.start-s.since)/60+5) + 0.0002
		chance := min(1, 2*guess*share*minutes)
		stepsCarry += chance
		if stepsCarry >= 1 {
			stepsCarry--
			examples = append(examples, example{x: s.x, minutes: weight * minutes / chance})
		}
	}
	fleet := NewFleet(site.Trace, zeroWeights(), site.Zone)
	for _, day := range timeline.Days(site.Trace.Extent(), site.Zone) {
		fleet.Begin(day)
		for i, machine := range site.Trace {
			fleet.machines[i].onStep, fleet.machines[i].frozen = onStep, true
			for segment := range machine.Segments(day) {
				fleet.machines[i].Observe(segment)
			}
		}
	}
	return examples, counted
}

// priorFor returns the prior of the first n weights, which grows with the returns
// that the examples count for.
func priorFor(n int, returns float64) regress.Prior {
	prior := regress.NewPrior(make([]float64, n), ridge*returns)
	for i := range clockAt {
		prior.Mean[i], prior.Precision[i] = splineMean, splineRidge*returns
	}
	return prior
}

// fitRate fits a Poisson regression on as many features as the prior has weights.
func fitRate(examples []example, prior regress.Prior) ([]float64, error) {
	return regress.Newton{Rounds: 60, Tolerance: 1e-4}.Fit(prior, func(q *regress.Quadratic, weights []float64) {
		for i := range examples {
			e := &examples[i]
			slope, curvature := regress.Poisson(e.returns, e.minutes*rate(weights, &e.x))
			q.Add(e.x[:len(weights)], slope, curvature)
		}
	})
}
