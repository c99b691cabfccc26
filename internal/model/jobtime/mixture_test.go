package jobtime

import (
	"math"
	"testing"
)

// The closed forms are checked against a plain sum over a fine grid.
func TestAMixturesMeritsAndQuantilesMatchIntegration(t *testing.T) {
	candidates := []candidate{{at: 1}, {at: 3}, {at: 3}, {at: 3.2}, {at: 6}}
	shares := []weights{{0.2, 0, 0.05}, {0.1, 0.1, 0}, {0, 0.05, 0.05}, {0.1, 0.1, 0}, {0.15, 0.05, 0.05}}
	integrate := func(upTo float64, f func(x float64) float64) (sum float64) {
		const step = 0.001
		for x := -12 + step/2; x < upTo; x += step {
			for i, g := range candidates {
				for k, rate := range rates {
					sum += step * f(x) * shares[i][k] * rate / 2 * math.Exp(-rate*math.Abs(x-g.at))
				}
			}
		}
		return sum
	}
	var m mixture
	m.set(candidates, shares)
	if best := m.best(); best != 3 {
		t.Errorf("the best point is %v", best)
	}
	for _, p := range m.points {
		if want := integrate(20, func(x float64) float64 { return math.Exp(-math.Abs(x - p.at)) }); math.Abs(p.utility-want) > 1e-3 {
			t.Errorf("the merit of %v is %v, want %v", p.at, p.utility, want)
		}
	}
	for _, share := range []float64{0.001, 0.05, 0.3, 0.5, 0.75, 0.95, 0.995} {
		x, one := m.quantile(share), func(float64) float64 { return 1 }
		if integrate(x-0.01, one) > share || integrate(x+0.01, one) < share {
			t.Errorf("quantile %v is %v, below which lies %v", share, x, integrate(x, one))
		}
	}
}
