package regress

import (
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Logistic is a logistic regression that learns as outcomes arrive, by recursive
// Newton steps. Each outcome's log-likelihood is kept as a quadratic that fits it at
// the weights of its time, so no example is stored or seen twice.
type Logistic struct {
	Weights []float64
	prior   Prior
	// seen is the sum of those quadratics, written around weights of zero.
	seen *Quadratic
}

// NewLogistic returns a regression whose weights are the prior's mean.
func NewLogistic(prior Prior) *Logistic {
	return &Logistic{slices.Clone(prior.Mean), prior, newQuadratic(len(prior.Mean))}
}

// LogOdds returns those of an outcome of 1.
func (r *Logistic) LogOdds(x []float64) float64 { return Dot(r.Weights, x) }

// Chance returns that of an outcome of 1.
func (r *Logistic) Chance(x []float64) float64 { return Sigmoid(r.LogOdds(x)) }

// Learn takes an outcome of 0 or 1, which counts for weight examples. It has no
// effect until Refit.
func (r *Logistic) Learn(x []float64, outcome, weight float64) {
	z := r.LogOdds(x)
	p := Sigmoid(z)
	// A mistake at a chance near 0 or 1 has almost no curvature, and would
	// throw the step far past the best weights. The second term damps it.
	curvature := weight * (p*(1-p) + 0.1*(outcome-p)*(outcome-p))
	r.seen.Add(x, curvature*z+weight*(outcome-p), curvature)
}

// Refit moves the weights to the mode of the posterior, and then multiplies the
// weight of all examples so far by keep.
func (r *Logistic) Refit(keep float64) {
	// The prior makes the matrix positive definite. Were rounding to undo that,
	// the weights would stay as they are.
	if mode, ok := r.seen.step(make([]float64, len(r.Weights)), r.prior); ok {
		copy(r.Weights, mode.RawVector().Data)
	}
	floats.Scale(keep, r.seen.information)
	floats.Scale(keep, r.seen.gradient)
}

// Indicator is 1 for true and 0 for false.
func Indicator(is bool) float64 {
	if is {
		return 1
	}
	return 0
}
