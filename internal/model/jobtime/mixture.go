package jobtime

import "math"

// kernels is how many Laplace kernels stand on each candidate.
const kernels = 3

// rates are the kernels' rates of decay in log time. They say that a job will
// repeat the candidate within a few percent, come near it, or be of its order.
var rates = [kernels]float64{40, 5, 1.25}

// weights are the shares of a distribution that stand on one candidate.
type weights [kernels]float64

// mixture is a distribution over log time. Sums of Laplace kernels can be
// carried from one point to the next, so every question takes linear time.
type mixture struct{ points []point }

type point struct {
	at float64
	// below and above are each kernel's weights on that side, this point's
	// included, decayed to here. decay is from the point before.
	own, below, above, decay weights
	// mass is the weight of the points up to this one.
	mass float64
	// utility is the expected accuracy of predicting this point.
	utility float64
}

// set takes candidates in rising order, and weights that add up to 1.
func (m *mixture) set(candidates []candidate, shares []weights) {
	m.points = m.points[:0]
	for i := range candidates {
		if n := len(m.points); n == 0 || m.points[n-1].at != candidates[i].at {
			m.points = append(m.points, point{at: candidates[i].at})
		}
		for k, share := range shares[i] {
			m.points[len(m.points)-1].own[k] += share
		}
	}
	before := &point{at: math.Inf(-1)}
	for i := range m.points {
		p := &m.points[i]
		p.mass = before.mass
		for k, rate := range rates {
			p.decay[k] = math.Exp(rate * (before.at - p.at))
			p.below[k] = p.own[k] + before.below[k]*p.decay[k]
			p.mass += p.own[k]
		}
		before = p
	}
	after := &point{}
	for i := len(m.points) - 1; i >= 0; i-- {
		p := &m.points[i]
		for k := range rates {
			p.above[k] = p.own[k] + after.above[k]*after.decay[k]
		}
		after = p
	}
}

// best returns the candidate with the highest expected accuracy.
func (m *mixture) best() float64 {
	m.setUtilities()
	best := &m.points[len(m.points)-1]
	for i := range m.points {
		if p := &m.points[i]; p.utility > best.utility {
			best = p
		}
	}
	return best.at
}

// setUtilities works out each point's utility. Accuracy at a distance d in log time is
// exp(-d), and its mean under a kernel of rate r that is centred d away is
// (r² exp(-d) - r exp(-rd)) / (r² - 1).
func (m *mixture) setUtilities() {
	slow := func(p *point) (sum float64) {
		for k, r := range rates {
			sum += p.own[k] * r * r / (r*r - 1)
		}
		return sum
	}
	carried, from := 0.0, math.Inf(-1)
	for i := range m.points {
		p := &m.points[i]
		carried, from = carried*math.Exp(from-p.at)+slow(p), p.at
		p.utility = carried
		for k, r := range rates {
			p.utility -= (p.below[k] + p.above[k] - p.own[k]) * r / (r*r - 1)
		}
	}
	carried = 0
	for i := len(m.points) - 1; i >= 0; i-- {
		p := &m.points[i]
		carried *= math.Exp(p.at - from)
		p.utility += carried
		carried, from = carried+slow(p), p.at
	}
}

// quantile returns the log time below which a share of the distribution lies.
func (m *mixture) quantile(share float64) float64 {
	const reach, precision = 10, 0.004
	left := &point{at: m.points[0].at - reach}
	right := &point{at: m.points[len(m.points)-1].at + reach}
	for i := range m.points {
		if p := &m.points[i]; p.shareBelow() < share {
			left = p
		} else {
			right = p
			break
		}
	}
	low, high := left.at, right.at
	for high-low > precision {
		if middle := (low + high) / 2; shareBetween(left, right, middle) < share {
			low = middle
		} else {
			high = middle
		}
	}
	return (low + high) / 2
}

func (p *point) shareBelow() float64 {
	share := p.mass
	for k := range rates {
		share += (p.above[k] - p.own[k] - p.below[k]) / 2
	}
	return share
}

// shareBetween returns the share below x, which lies between two neighbours.
func shareBetween(left, right *point, x float64) float64 {
	share := left.mass
	for k, rate := range rates {
		share += (right.above[k]*math.Exp(rate*(x-right.at)) - left.below[k]*math.Exp(rate*(left.at-x))) / 2
	}
	return share
}
