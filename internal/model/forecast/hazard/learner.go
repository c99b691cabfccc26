package hazard

import "gonum.org/v1/gonum/floats"

// lesson is what a day's steps say about the weights: the gradient of their
// log-likelihood, and a sample of steps that stands for its curvature.
type lesson struct {
	gradient features
	sample   []features
	// mass is the curvature that no sampled step stands for yet.
	mass float64
}

// add takes one step. Returns and expected returns each count for half of the
// curvature, which keeps an update small whichever is far the larger.
func (l *lesson) add(x []float64, returns, expected float64) {
	floats.AddScaled(l.gradient[:len(x)], returns-expected, x)
	for l.mass += (returns + expected) / 2; l.mass >= 0.5; l.mass-- {
		l.sample = append(l.sample, features{})
		copy(l.sample[len(l.sample)-1][:], x)
	}
}

func (l *lesson) reset() { l.gradient, l.sample = features{}, l.sample[:0] }

// learner adapts weights by a Kalman filter. It holds their offset from the
// fitted ones, and how unsure it is of that.
type learner struct {
	offset []float64
	// covariance is a square matrix, by rows.
	covariance []float64
	// variance is that of each offset with no history.
	variance float64
}

func newLearner(n int, deviation float64) *learner {
	l := &learner{make([]float64, n), make([]float64, n*n), deviation * deviation}
	for i := range n {
		l.covariance[i*n+i] = l.variance
	}
	return l
}

// learn takes the lessons of one day.
func (l *learner) learn(lessons ...*lesson) {
	const forget = 1.0 / memoryDays
	n := len(l.offset)
	floats.Scale(1-forget/2, l.offset)
	floats.Scale(1-forget, l.covariance)
	for i := range n {
		l.covariance[i*n+i] += forget * l.variance
	}
	var gradient, gain features
	for _, lesson := range lessons {
		floats.Add(gradient[:n], lesson.gradient[:n])
		for i := range lesson.sample {
			x := lesson.sample[i][:n]
			l.times(gain[:n], x)
			scale := -1 / (1 + floats.Dot(gain[:n], x))
			for row := range n {
				floats.AddScaled(l.covariance[row*n:][:n], scale*gain[row], gain[:n])
			}
		}
	}
	l.times(gain[:n], gradient[:n])
	floats.Add(l.offset, gain[:n])
}

// times sets product to the covariance times x.
func (l *learner) times(product, x []float64) {
	for row := range product {
		product[row] = floats.Dot(l.covariance[row*len(x):][:len(x)], x)
	}
}
