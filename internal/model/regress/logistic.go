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

// Tally is a fading count of events, and of the base against which they are set, such
// as the hours watched or the events expected.
type Tally struct{ Count, Base float64 }

// Add multiplies the tally by keep, and then adds to it.
func (t *Tally) Add(keep, count, base float64) {
	// The last term keeps a count that only fades out of the subnormal numbers,
	// on which processors are slow.
	t.Count, t.Base = t.Count*keep+count+1e-30, t.Base*keep+base+1e-30
}

// Shrunk returns count over base, as if weight more of the base had the prior rate.
func (t Tally) Shrunk(prior, weight float64) float64 {
	return (t.Count + weight*prior) / (t.Base + weight)
}

// Rate returns count over base, as if there had been priorStrength more events at
// the prior rate. That is the mean under a gamma prior.
func (t Tally) Rate(prior, priorStrength float64) float64 {
	return prior * (t.Count + priorStrength) / (t.Base*prior + priorStrength)
}
