package synth

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

const (
	// maxFilters is the most bandwidths that a filtered kernel estimate has.
	maxFilters = 4
	// mixtureSample is how many quantiles stand for a large sample in the fit.
	mixtureSample = 500
	mixtureRounds = 40
	// leastSpread keeps a component from collapsing onto one repeated value.
	leastSpread = 0.05
)

// component is one normal distribution of a mixture.
type component struct{ weight, mean, spread float64 }

// mixture gives the filters of Marchette and others: each filter is the chance
// that a value came from one component.
type mixture []component

// fitMixture returns the mixture that the Bayesian information criterion
// prefers for some sorted values.
func fitMixture(sorted []float64) mixture {
	sample := make([]float64, min(len(sorted), mixtureSample))
	for i := range sample {
		sample[i] = sorted[(2*i+1)*len(sorted)/(2*len(sample))]
	}
	var best mixture
	least := math.Inf(1)
	for size := 1; size <= min(maxFilters, len(sample)/minSample); size++ {
		m, logLikelihood := fitComponents(sample, size)
		if criterion := float64(3*size-1)*math.Log(float64(len(sample))) - 2*logLikelihood; criterion < least {
			best, least = m, criterion
		}
	}
	return best
}

// fitComponents runs expectation-maximisation from equal slices of the sample.
func fitComponents(sorted []float64, size int) (m mixture, logLikelihood float64) {
	n := len(sorted)
	m = make(mixture, size)
	weights := make([][]float64, size)
	for j := range weights {
		weights[j] = make([]float64, n)
	}
	for i := range sorted {
		weights[i*size/n][i] = 1
	}
	for range mixtureRounds {
		for j := range m {
			if total := floats.Sum(weights[j]); total > 0 {
				mean, spread := stat.PopMeanStdDev(sorted, weights[j])
				if !(spread > leastSpread) {
					spread = leastSpread
				}
				m[j] = component{total / float64(n), mean, spread}
			}
		}
		logLikelihood = 0
		for i, x := range sorted {
			shares, logDensity := m.filters(x)
			logLikelihood += logDensity
			for j := range m {
				weights[j][i] = shares[j]
			}
		}
	}
	return m, logLikelihood
}

// filters returns each component's share of the density at x, and the logarithm
// of that density, less a constant.
func (m mixture) filters(x float64) (shares [maxFilters]float64, logDensity float64) {
	var exponents [maxFilters]float64
	top := math.Inf(-1)
	for j, c := range m {
		z := (x - c.mean) / c.spread
		exponents[j] = -z * z / 2
		top = max(top, exponents[j])
	}
	total := 0.0
	for j, c := range m {
		shares[j] = c.weight / c.spread * math.Exp(exponents[j]-top)
		total += shares[j]
	}
	for j := range m {
		shares[j] /= total
	}
	return shares, top + math.Log(total)
}
