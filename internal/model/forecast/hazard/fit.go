package hazard

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"sublet/internal/model/timeline"
)

const (
	// MinReturns is the least that weights can be fitted to.
	MinReturns = 500
	// sampledReturns bounds what is kept of one trace, and siteReturns what it
	// counts for, so that one large site does not drown the others.
	sampledReturns = 15000
	siteReturns    = 3000
	// ridge, for each return, pulls a weight toward 0. The spline is pulled only
	// faintly, toward a return every seven hours.
	ridge, splineRidge, splineCentre = 3e-3, 1e-5, -6
)

// Site is a trace with its owners' local time.
type Site struct {
	Trace timeline.Trace
	Zone  *time.Location
}

// example is a sampled step, which stands for so many returns and minutes.
type example struct {
	x                features
	returns, minutes float64
}

// Fit returns the weights that best explain the sites' returns. It owes nothing
// to the default weights.
func Fit(sites []Site) (Weights, error) {
	var (
		examples []example
		returns  float64
	)
	for _, site := range sites {
		sampled, counted := site.sample()
		examples, returns = append(examples, sampled...), returns+counted
	}
	if returns < MinReturns {
		return Weights{}, fmt.Errorf("the traces hold %.0f returns, and fitting needs at least %d", returns, MinReturns)
	}
	solo, soloErr := newton(examples, returns, soloCount)
	room, roomErr := newton(examples, returns, allCount)
	return Weights{solo, room}, cmp.Or(soloErr, roomErr)
}

// sample takes an even share of the site's returns, and takes steps in
// proportion to a rough guess at their rate. It also returns what they count for.
func (site Site) sample() (examples []example, counted float64) {
	var presences float64
	for _, machine := range site.Trace {
		presences += float64(len(machine.Presences))
	}
	share, worth := min(1, sampledReturns/presences), min(1, siteReturns/presences)
	var returnsOwed, stepsOwed float64
	witness := func(s *step, minutes, returns float64) {
		if returnsOwed += returns * share; returnsOwed >= 1 {
			returnsOwed--
			examples, counted = append(examples, example{x: s.x, returns: worth / share}), counted+worth/share
		}
		guess := s.usual[allReturns] + 0.3/(float64(s.start-s.since)/60+5) + 0.0002
		chance := min(1, 2*guess*share*minutes)
		if stepsOwed += chance; stepsOwed >= 1 {
			stepsOwed--
			examples = append(examples, example{x: s.x, minutes: worth * minutes / chance})
		}
	}
	fleet := NewFleet(site.Trace, Weights{room: make([]float64, allCount)}, site.Zone)
	for _, day := range timeline.Days(site.Trace.Extent(), site.Zone) {
		fleet.Begin(day)
		for i, machine := range site.Trace {
			fleet.machines[i].witness, fleet.machines[i].frozen = witness, true
			for segment := range machine.Segments(day) {
				fleet.machines[i].Observe(segment)
			}
		}
	}
	return examples, counted
}

// newton maximises the penalised Poisson likelihood over the first n features.
func newton(examples []example, returns float64, n int) ([]float64, error) {
	centre, pull := make([]float64, n), make([]float64, n)
	for i := range n {
		if pull[i] = ridge * returns; i < clockAt {
			centre[i], pull[i] = splineCentre, splineRidge*returns
		}
	}
	return maximise(examples, centre, pull)
}

// maximise returns the likeliest weights, each pulled toward its centre.
func maximise(examples []example, centre, pull []float64) ([]float64, error) {
	const maxRounds, settled = 60, 1e-4
	n, weights := len(centre), slices.Clone(centre)
	for range maxRounds {
		gradient, curvature := slopes(examples, weights)
		for i := range n {
			gradient[i] -= pull[i] * (weights[i] - centre[i])
			curvature[i*n+i] += pull[i]
		}
		var (
			factors mat.Cholesky
			move    mat.VecDense
		)
		if !factors.Factorize(mat.NewSymDense(n, curvature)) || factors.SolveVecTo(&move, mat.NewVecDense(n, gradient)) != nil {
			return nil, errors.New("the traces do not determine the weights; add more varied ones")
		}
		floats.Add(weights, move.RawVector().Data)
		if move.Norm(2) < settled {
			break
		}
	}
	return weights, nil
}

// slopes returns the gradient, and the upper triangle of the curvature as a
// lesson reckons it.
func slopes(examples []example, weights []float64) (gradient, curvature []float64) {
	n := len(weights)
	gradient, curvature = make([]float64, n), make([]float64, n*n)
	for i := range examples {
		e := &examples[i]
		x, expected := e.x[:n], e.minutes*rate(weights, &e.x)
		floats.AddScaled(gradient, e.returns-expected, x)
		for row, value := range x {
			if value != 0 {
				floats.AddScaled(curvature[row*n+row:][:n-row], value*(e.returns+expected)/2, x[row:])
			}
		}
	}
	return gradient, curvature
}
