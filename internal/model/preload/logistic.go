package preload

import "math"

const (
	// maxSigns is the most inputs that a logistic model has.
	maxSigns = 23
	// priorDoubt is the variance of each weight before any outcome.
	priorDoubt = 0.1
)

// signs are the inputs of a logistic model. Those not used stay zero.
type signs [maxSigns]float64

// logistic is a logistic regression that learns one outcome at a time, by an
// extended Kalman filter. It needs no learning rate, and settles within a few
// hundred outcomes.
type logistic struct {
	weights signs
	// doubt is the covariance of the weights.
	doubt [maxSigns]signs
}

func newLogistic(prior signs) *logistic {
	m := &logistic{weights: prior}
	for i := range m.doubt {
		m.doubt[i][i] = priorDoubt
	}
	return m
}

func (a *signs) dot(b *signs) (sum float64) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}

func (m *logistic) chance(x *signs) float64 { return 1 / (1 + math.Exp(-m.weights.dot(x))) }

// learn takes an outcome that stands for so many like it.
func (m *logistic) learn(x *signs, happened bool, weight float64) {
	p := m.chance(x)
	surprise := -p
	if happened {
		surprise++
	}
	var direction signs
	for i := range direction {
		direction[i] = m.doubt[i].dot(x)
	}
	spread := direction.dot(x)
	// Taking the larger of the two curvatures keeps a confident mistake from
	// throwing the weights far.
	step := weight / (1 + weight*spread*max(p*(1-p), math.Abs(surprise)/4))
	shrink := step * p * (1 - p)
	for i, d := range direction {
		m.weights[i] += step * surprise * d
		for j := range direction {
			m.doubt[i][j] -= shrink * (d * direction[j])
		}
	}
}
