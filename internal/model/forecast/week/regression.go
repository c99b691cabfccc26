package week

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// regression is a logistic regression that learns as outcomes arrive, by
// recursive Newton steps. Each outcome's loss is kept as a quadratic around the
// weights of its time, so no sample is stored or seen twice.
type regression struct {
	start, weights []float64
	// firmness is the precision with which weights are held to their start.
	firmness float64
	// The losses so far sum to ½ wᵀ·curvature·w − pull·w. Only the upper
	// triangle of curvature is filled.
	curvature, pull []float64
}

func newRegression(start []float64, firmness float64) *regression {
	n := len(start)
	return &regression{start, slices.Clone(start), firmness, make([]float64, n*n), make([]float64, n)}
}

// odds returns the log-odds of an outcome of 1.
func (r *regression) odds(x []float64) (z float64) {
	// floats.Dot would move every caller's features to the heap.
	for i, w := range r.weights {
		z += w * x[i]
	}
	return z
}

func (r *regression) chance(x []float64) float64 { return logistic(r.odds(x)) }

// learn takes an outcome of 0 or 1. It has no effect until refit.
func (r *regression) learn(x []float64, outcome, weight float64) {
	z := r.odds(x)
	p, n := logistic(z), len(x)
	// A surprise at a chance near 0 or 1 has almost no curvature, and would
	// throw the step far past the best weights. The second term damps it.
	curve := weight * (p*(1-p) + 0.1*(outcome-p)*(outcome-p))
	floats.AddScaled(r.pull, curve*z+weight*(outcome-p), x)
	for i, xi := range x {
		if xi != 0 {
			floats.AddScaled(r.curvature[i*n+i:(i+1)*n], curve*xi, x[i:])
		}
	}
}

// refit moves the weights to the least loss, and then multiplies the weight of
// all outcomes so far by keep.
func (r *regression) refit(keep float64) {
	n := len(r.start)
	curvature, pull := mat.NewSymDense(n, slices.Clone(r.curvature)), mat.NewVecDense(n, slices.Clone(r.pull))
	for i, start := range r.start {
		curvature.SetSym(i, i, curvature.At(i, i)+r.firmness)
		pull.SetVec(i, pull.AtVec(i)+r.firmness*start)
	}
	// Firmness makes the matrix positive definite. Were rounding to undo that,
	// the weights would stay as they are.
	var factors mat.Cholesky
	if factors.Factorize(curvature) && factors.SolveVecTo(pull, pull) == nil {
		copy(r.weights, pull.RawVector().Data)
	}
	floats.Scale(keep, r.curvature)
	floats.Scale(keep, r.pull)
}

func logistic(z float64) float64 { return 1 / (1 + math.Exp(-z)) }

// logit returns the log-odds of a chance, held a little way from 0 and 1. Small
// chances differ by orders of magnitude in ways that mean little.
func logit(p float64) float64 {
	const margin = 0.003
	p = min(p, 1)
	return math.Log((p + margin) / (1 - p + margin))
}
