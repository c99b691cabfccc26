package synth

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

const (
	// minSample is the least sample from which a bandwidth is worked out. A
	// smaller one gets defaultBandwidth.
	minSample        = 10
	defaultBandwidth = 0.25
	// kernelReach is where the Gaussian kernel is cut, in bandwidths.
	kernelReach = 3
)

// estimate is the density of one attribute in one class.
//
// As a kernel estimate it is the mean of one kernel for each real value, so a
// draw picks a real value, which the caller does, and then draws from its kernel.
// Bandwidths are chosen on the logarithms, and a kernel's width is that share of
// its value: heavy tails get wide kernels, and zero stays zero.
type estimate struct {
	// mean and deviation are of the known values, for the Gaussian baseline.
	mean, deviation float64
	// bandwidths has one entry for each of the filters, or one if there are none.
	bandwidths []float64
	filters    mixture
}

// fitEstimate learns from values that are sorted and not negative.
func fitEstimate(sorted []float64, method Method) estimate {
	e := estimate{bandwidths: []float64{defaultBandwidth}}
	if len(sorted) > 0 {
		e.mean = stat.Mean(sorted, nil)
		e.deviation = math.Sqrt(stat.MomentAbout(2, sorted, e.mean, nil))
	}
	var logs []float64
	for _, x := range sorted {
		if x > 0 {
			logs = append(logs, math.Log(x))
		}
	}
	switch {
	case len(logs) < minSample:
	case method == PlainKernel:
		e.bandwidths[0] = silverman(logs)
	case method == FilteredKernel:
		e.filters, e.bandwidths = fitMixture(logs), nil
		for _, c := range e.filters {
			e.bandwidths = append(e.bandwidths, ruleOfThumb(c.spread, c.weight*float64(len(logs))))
		}
	}
	return e
}

// silverman returns Silverman's bandwidth for sorted values.
func silverman(sorted []float64) float64 {
	spread := math.Sqrt(stat.Moment(2, sorted, nil))
	quartiles := stat.Quantile(0.75, stat.Empirical, sorted, nil) - stat.Quantile(0.25, stat.Empirical, sorted, nil)
	if quartiles > 0 {
		spread = min(spread, quartiles/1.34)
	}
	return ruleOfThumb(max(spread, leastSpread), float64(len(sorted)))
}

func ruleOfThumb(spread, n float64) float64 { return 0.9 * spread * math.Pow(max(1, n), -0.2) }

// bandwidthAt picks one bandwidth, with the chances that the filters give at x.
func (e *estimate) bandwidthAt(rng *rand.Rand, x float64) float64 {
	last := len(e.bandwidths) - 1
	if last > 0 {
		shares, _ := e.filters.filters(math.Log(x))
		pick := rng.Float64()
		for j, share := range shares[:last] {
			pick -= share
			if pick < 0 {
				return e.bandwidths[j]
			}
		}
	}
	return e.bandwidths[last]
}

// near draws from the kernel of the real value x, no further than margin from it.
// A kernel is cut on both sides alike, so its mean is x however near a bound is.
func (e *estimate) near(rng *rand.Rand, x, margin float64) float64 {
	if x <= 0 || margin <= 0 {
		return x
	}
	return x + kernelOffset(rng, e.bandwidthAt(rng, x)*x, min(x, margin))
}

// kernelOffset draws from a Gaussian kernel of a positive width, cut at ±margin.
func kernelOffset(rng *rand.Rand, width, margin float64) float64 {
	reach := min(margin, kernelReach*width)
	return rejectionSample(rng.Float64, -reach, reach, 1, func(x float64) float64 {
		return math.Exp(-x * x / (2 * width * width))
	})
}

// rejectionSample is the paper's Monte Carlo procedure: it throws points into a
// box around the density, whose height is peak, until one falls under the curve.
func rejectionSample(uniform func() float64, from, to, peak float64, density func(float64) float64) float64 {
	for {
		if x := from + (to-from)*uniform(); peak*uniform() <= density(x) {
			return x
		}
	}
}

// truncatedGaussian draws from the baseline: the normal distribution with the
// sample's mean and deviation, less its negative part.
func (e *estimate) truncatedGaussian(rng *rand.Rand) float64 {
	for {
		if x := e.mean + e.deviation*rng.NormFloat64(); x >= 0 {
			return x
		}
	}
}

// roundStochastic rounds up or down, with the chances that keep the mean.
func roundStochastic(rng *rand.Rand, x float64) float64 { return math.Floor(x + rng.Float64()) }

// knownSorted drops the negative values and sorts the rest, in place.
func knownSorted(values []float64) []float64 {
	values = slices.DeleteFunc(values, func(x float64) bool { return x < 0 })
	slices.Sort(values)
	return values
}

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
