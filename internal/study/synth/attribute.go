package synth

import (
	"math"
	"math/rand/v2"
	"sort"

	"sublet/internal/model/workload"
)

const (
	// A spike is a value that comes spikeLeast times or more, and spikeHeight
	// times as often as the possible values within spikeWindow of it.
	spikeLeast  = 4
	spikeHeight = 5
	spikeWindow = 0.1
	// repeatTolerance is the share by which two jobs of a burst may differ and count as repeats.
	repeatTolerance = 0.1
	// maxRepeats is the most repeats that share one draw, so that no single draw
	// moves the mean of a class that is mostly one flurry.
	maxRepeats = 16
)

// support is what a whole log says of the values that an attribute can take.
type support struct {
	// resolution is the step in which the attribute is logged, and a whole number.
	resolution, most float64
}

func fitSupport(sorted []float64) support {
	if len(sorted) == 0 {
		return support{resolution: 1}
	}
	var divisor int64
	distinct := 0
	for i, x := range sorted {
		if i > 0 && x == sorted[i-1] {
			continue
		}
		distinct++
		for rest := int64(math.Round(x)); rest != 0; {
			divisor, rest = rest, divisor%rest
		}
	}
	// A few values can share a divisor by chance.
	if distinct < minSample {
		divisor = 1
	}
	return support{resolution: float64(max(1, divisor)), most: sorted[len(sorted)-1]}
}

// attribute draws the run times, or the memories, of one class.
type attribute struct {
	estimate
	support
	gaussian bool
	// spikes are the values that are kept exactly, because smoothing would erase them.
	spikes map[float64]bool
}

func fitAttribute(sorted []float64, s support, method Method) attribute {
	a := attribute{fitEstimate(sorted, method), s, method == Gaussian, map[float64]bool{}}
	above := func(x float64) int { return sort.Search(len(sorted), func(i int) bool { return sorted[i] > x }) }
	for i := 0; i < len(sorted); {
		x := sorted[i]
		count := above(x) - i
		i += count
		if count < spikeLeast {
			continue
		}
		steps := math.Ceil(spikeWindow * x / s.resolution)
		around := above(x+steps*s.resolution) - sort.SearchFloat64s(sorted, x-steps*s.resolution) - count
		if float64(count)*2*steps > spikeHeight*float64(around) {
			a.spikes[x] = true
		}
	}
	return a
}

// lastDraw is the last real value that a burst drew from, and by what share it moved.
type lastDraw struct {
	real, shift float64
	// left is how many more repeats may move by the same share.
	left int
}

// draw returns a whole number in place of the real value x, or Unknown if x is.
// Under a kernel the result is on the same side of the job's request as x, and a
// repeat of the burst's last value moves as that did, so that it stays a repeat.
func (a *attribute) draw(rng *rand.Rand, x, request float64, last *lastDraw) float64 {
	switch {
	case x < 0:
		return workload.Unknown
	case a.gaussian:
		return math.Round(a.truncatedGaussian(rng))
	case x == 0:
		return 0
	}
	margin := min(x-a.resolution, a.most-x)
	if request > 0 && x > request {
		margin = min(margin, x-request-a.resolution)
	} else if request > 0 {
		margin = min(margin, request-x)
	}
	if margin = math.Floor(margin/a.resolution) * a.resolution; margin <= 0 || a.spikes[x] {
		return max(1, math.Round(x))
	}
	if repeat := math.Abs(x-last.real) <= repeatTolerance*x; !repeat || last.left == 0 || math.Abs(last.shift)*x > margin {
		last.shift, last.left = a.near(rng, x, margin)/x-1, maxRepeats
	}
	last.real, last.left = x, last.left-1
	return a.resolution * max(1, roundStochastic(rng, math.Round(x)*(1+last.shift)/a.resolution))
}
