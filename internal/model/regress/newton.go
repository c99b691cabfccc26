// Package regress fits generalised linear models, and reads and writes their weights.
//
// Newton fits to a whole sample. Logistic and Filter learn as the examples arrive:
// the first solves for all of them now and then, and the second keeps a covariance
// that it updates with each.
package regress

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// Dot returns the weighted sum of the features. Unlike floats.Dot, it does not move
// its caller's features to the heap.
func Dot(weights, x []float64) (sum float64) {
	x = x[:len(weights)]
	for i, w := range weights {
		sum += w * x[i]
	}
	return sum
}

// Sigmoid returns the chance that has the given log-odds.
func Sigmoid(z float64) float64 { return 1 / (1 + math.Exp(-z)) }

// Prior is a normal distribution of each weight, which is independent of the others.
type Prior struct{ Mean, Precision []float64 }

// NewPrior returns a prior that holds every weight to its mean with one precision.
func NewPrior(mean []float64, precision float64) Prior {
	return Prior{mean, slices.Repeat([]float64{precision}, len(mean))}
}

// Quadratic is a log-likelihood to second order, around some weights.
type Quadratic struct {
	gradient []float64
	// information is the negative of the Hessian, by rows. Only its upper triangle is filled.
	information []float64
}

func newQuadratic(n int) *Quadratic { return &Quadratic{make([]float64, n), make([]float64, n*n)} }

// Add takes an example with the features x. Slope and curvature are the first
// derivative of its log-likelihood by the weighted sum, and the negative of the second.
func (q *Quadratic) Add(x []float64, slope, curvature float64) {
	floats.AddScaled(q.gradient, slope, x)
	if curvature == 0 {
		return
	}
	for row, value := range x {
		if value != 0 {
			floats.AddScaled(q.information[row*len(x)+row:(row+1)*len(x)], curvature*value, x[row:])
		}
	}
}

// step returns the move to the mode of the posterior, from the weights around which
// the quadratic was taken. It returns false if there is no one mode.
func (q *Quadratic) step(from []float64, prior Prior) (*mat.VecDense, bool) {
	n := len(from)
	information, move := slices.Clone(q.information), mat.NewVecDense(n, nil)
	for i, precision := range prior.Precision {
		information[i*n+i] += precision
		move.SetVec(i, q.gradient[i]-precision*(from[i]-prior.Mean[i]))
	}
	var factors mat.Cholesky
	return move, factors.Factorize(mat.NewSymDense(n, information)) && factors.SolveVecTo(move, move) == nil
}

// ErrSingular is the error of a sample that does not determine the weights.
var ErrSingular = errors.New("the traces do not determine the weights; add more varied ones")

// Newton says how Newton's method is run.
type Newton struct {
	// It stops after Rounds steps, or after one that is shorter than Tolerance.
	Rounds    int
	Tolerance float64
	// LongestStep shortens any longer one, unless it is zero.
	LongestStep float64
}

// Fit returns the mode of the posterior, starting from the prior's mean. In each round,
// likelihood must add every example to the quadratic, as it stands at the given weights.
func (m Newton) Fit(prior Prior, likelihood func(q *Quadratic, weights []float64)) ([]float64, error) {
	weights := slices.Clone(prior.Mean)
	for range m.Rounds {
		q := newQuadratic(len(weights))
		likelihood(q, weights)
		move, ok := q.step(weights, prior)
		if !ok {
			return nil, ErrSingular
		}
		length, scale := move.Norm(2), 1.0
		if m.LongestStep > 0 {
			scale = min(1, m.LongestStep/length)
		}
		floats.AddScaled(weights, scale, move.RawVector().Data)
		if length < m.Tolerance {
			break
		}
	}
	return weights, nil
}

// Indicator is 1 for true and 0 for false.
func Indicator(is bool) float64 {
	if is {
		return 1
	}
	return 0
}
