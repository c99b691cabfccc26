package workload

import (
	"math"
	"math/rand/v2"
	"sort"
)

const (
	// A spike is a value that comes spikeLeast times or more, and spikeHeight
	// times as often as the possible values within spikeWindow of it.
	spikeLeast  = 4
	spikeHeight = 5
	spikeWindow = 0.1
	// alike is the share by which two jobs of a burst may differ and count as repeats.
	alike = 0.1
	// echoLength is the most repeats that share one draw, so that no single draw
	// moves the mean of a class that is mostly one flurry.
	echoLength = 16
)

// ruler is what a whole log says of the values that a measure can take.
type ruler struct {
	// grain is the step in which the measure is logged, and a whole number.
	grain, most float64
}

func fitRuler(sorted []float64) ruler {
	if len(sorted) == 0 {
		return ruler{grain: 1}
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
	if distinct < fewValues {
		divisor = 1
	}
	return ruler{grain: float64(max(1, divisor)), most: sorted[len(sorted)-1]}
}

// measure draws the run times, or the memories, of one class.
type measure struct {
	estimate
	ruler
	gaussian bool
	// spikes are the values that are kept exactly, because smoothing would erase them.
	spikes map[float64]bool
}

func fitMeasure(sorted []float64, r ruler, method Method) measure {
	m := measure{fitEstimate(sorted, method), r, method == Gaussian, map[float64]bool{}}
	above := func(x float64) int { return sort.Search(len(sorted), func(i int) bool { return sorted[i] > x }) }
	for i := 0; i < len(sorted); {
		x := sorted[i]
		count := above(x) - i
		i += count
		if count < spikeLeast {
			continue
		}
		steps := math.Ceil(spikeWindow * x / r.grain)
		around := above(x+steps*r.grain) - sort.SearchFloat64s(sorted, x-steps*r.grain) - count
		if float64(count)*2*steps > spikeHeight*float64(around) {
			m.spikes[x] = true
		}
	}
	return m
}

// echo is the last real value that a burst drew from, and by what share it moved.
type echo struct {
	real, shift float64
	// left is how many more repeats may move by the same share.
	left int
}

// draw returns a whole number in place of the real value x, or Unknown if x is.
// Under a kernel the result is on the same side of the job's request as x, and a
// repeat of the burst's last value moves as that did, so that it stays a repeat.
func (m *measure) draw(rng *rand.Rand, x, request float64, last *echo) float64 {
	switch {
	case x < 0:
		return Unknown
	case m.gaussian:
		return math.Round(m.truncatedGaussian(rng))
	case x == 0:
		return 0
	}
	room := min(x-m.grain, m.most-x)
	if request > 0 && x > request {
		room = min(room, x-request-m.grain)
	} else if request > 0 {
		room = min(room, request-x)
	}
	if room = math.Floor(room/m.grain) * m.grain; room <= 0 || m.spikes[x] {
		return max(1, math.Round(x))
	}
	if repeat := math.Abs(x-last.real) <= alike*x; !repeat || last.left == 0 || math.Abs(last.shift)*x > room {
		last.shift, last.left = m.near(rng, x, room)/x-1, echoLength
	}
	last.real, last.left = x, last.left-1
	return m.grain * max(1, roundFairly(rng, math.Round(x)*(1+last.shift)/m.grain))
}
