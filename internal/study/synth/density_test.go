package synth

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"sublet/internal/model/workload"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func sample(n int, draw func() float64) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = draw()
	}
	slices.Sort(values)
	return values
}

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s is %v, want %v ± %v", what, got, want, tolerance)
	}
}

// This is the paper's equations 2 and 3, for the density x/50 up to η = 10, whose
// peak is ν = 0.2. The first throw is x = 2 at height 0.18, above the curve's 0.04;
// the second is x = 7.5 at height 0.1, below its 0.15.
func TestRejectionSamplingKeepsTheFirstPointUnderTheCurve(t *testing.T) {
	throws := []float64{0.2, 0.9, 0.75, 0.5}
	uniform := func() (u float64) {
		u, throws = throws[0], throws[1:]
		return u
	}
	near(t, "the draw", rejectionSample(uniform, 0, 10, 0.2, func(x float64) float64 { return x / 50 }), 7.5, 0)
}

// For 1 to 32 the deviation is √(1023/12) = 9.233, less than the quartiles' 16/1.34,
// and 32^(-1/5) is a half.
func TestSilvermansBandwidth(t *testing.T) {
	next := 0.0
	values := sample(32, func() float64 { next++; return next })
	near(t, "the bandwidth", silverman(values), 0.9*9.233/2, 0.001)
	values[31] = 1e6
	near(t, "the bandwidth with an outlier", silverman(values), 0.9*16/1.34/2, 0.001)
}

// Draws must follow the paper's equation 1, with each kernel's width in proportion
// to its value.
func TestDrawsFollowTheKernelEstimate(t *testing.T) {
	rng, values := seeded(), []float64{100, 400}
	e := fitEstimate(values, PlainKernel)
	draws := sample(20000, func() float64 { return e.near(rng, values[rng.IntN(2)], math.Inf(1)) })
	for _, x := range []float64{60, 100, 125, 200, 300, 500} {
		want := (distuv.Normal{Mu: 100, Sigma: 25}.CDF(x) + distuv.Normal{Mu: 400, Sigma: 100}.CDF(x)) / 2
		near(t, "the share below a point", stat.CDF(x, stat.Empirical, draws, nil), want, 0.012)
	}
}

// At 0 the two components' densities are 0.5/1 and 0.5/2, so the filters are 2/3
// and 1/3. At 2 they are 0.5e^-2 and 0.25e^-0.5.
func TestFiltersAreEachComponentsShare(t *testing.T) {
	m := mixture{{0.5, 0, 1}, {0.5, 0, 2}}
	atZero, _ := m.filters(0)
	atTwo, _ := m.filters(2)
	far, _ := m.filters(1e4)
	near(t, "the first filter at 0", atZero[0], 2.0/3, 1e-9)
	near(t, "the first filter at 2", atTwo[0], 0.3086, 1e-4)
	near(t, "the second filter far out", far[1], 1, 1e-9)
}

func TestTheFilteredKernelKeepsANarrowPeakThatThePlainOneBlurs(t *testing.T) {
	rng := seeded()
	values := sample(2000, func() float64 {
		if rng.IntN(2) == 0 {
			return 60 * math.Exp(0.05*rng.NormFloat64())
		}
		return 5000 * math.Exp(rng.NormFloat64())
	})
	distance := func(method Method) float64 {
		e := fitEstimate(values, method)
		draws := sample(20000, func() float64 { return e.near(rng, values[rng.IntN(len(values))], math.Inf(1)) })
		return stat.KolmogorovSmirnov(values, nil, draws, nil)
	}
	if filtered, plain := distance(FilteredKernel), distance(PlainKernel); filtered > 0.025 || plain < 0.1 {
		t.Errorf("the distances are %.3f filtered and %.3f plain", filtered, plain)
	}
}

// With mean and deviation 1, the cut raises the mean by φ(1)/Φ(1) = 0.2876.
func TestTheTruncatedGaussianOvershoots(t *testing.T) {
	rng, e := seeded(), fitEstimate([]float64{0, 2}, Gaussian)
	draws := sample(40000, func() float64 { return e.truncatedGaussian(rng) })
	near(t, "the mean", stat.Mean(draws, nil), 1.2876, 0.015)
	if draws[0] < 0 {
		t.Errorf("drew %v", draws[0])
	}
}

func TestADrawKeepsItsMeanAndItsSideOfEveryBound(t *testing.T) {
	rng := seeded()
	m := fitAttribute([]float64{2, 100, 1000}, support{1, 1000}, FilteredKernel)
	for _, c := range []struct{ x, request, least, most float64 }{
		{2, workload.Unknown, 1, 3}, {100, 110, 90, 110}, {100, 94, 95, 105}, {100, 100, 100, 100},
		{990, workload.Unknown, 980, 1000}, {0, 60, 0, 0}, {workload.Unknown, 60, workload.Unknown, workload.Unknown},
	} {
		draws := sample(4000, func() float64 { return m.draw(rng, c.x, c.request, &lastDraw{}) })
		near(t, "the mean", stat.Mean(draws, nil), c.x, 0.4)
		if least, most := draws[0], draws[len(draws)-1]; least != c.least || most != c.most {
			t.Errorf("%+v: drew from %v to %v", c, least, most)
		}
	}
}

func TestSpikesAndTheLogsGrainAreKept(t *testing.T) {
	rng := seeded()
	values := sample(3000, func() float64 {
		if rng.IntN(10) == 0 {
			return 3600
		}
		return 4 * float64(500+rng.IntN(1000))
	})
	m := fitAttribute(values, fitSupport(values), FilteredKernel)
	onSpike, moved := 0, 0
	for _, x := range values {
		drawn := m.draw(rng, x, workload.Unknown, &lastDraw{})
		if math.Mod(drawn, 4) != 0 {
			t.Fatalf("%v is not a multiple of 4", drawn)
		}
		if drawn == 3600 {
			onSpike++
		}
		if drawn != x {
			moved++
		}
	}
	near(t, "the share on the spike", float64(onSpike)/3000, 0.1, 0.02)
	near(t, "the share moved", float64(moved)/3000, 0.87, 0.05)
}

func TestRepeatsInABurstMoveTogether(t *testing.T) {
	rng, m := seeded(), fitAttribute([]float64{1000}, support{1, 1e6}, FilteredKernel)
	for range 100 {
		var last lastDraw
		near(t, "the repeat", m.draw(rng, 1000, workload.Unknown, &last), m.draw(rng, 1000, workload.Unknown, &last), 1)
	}
}

func TestDistanceAndRankCorrelationWorkedOut(t *testing.T) {
	// The shares up to 2 are 3/4 and 1/4.
	near(t, "the distance", Frequencies{1: 1, 2: 2, 5: 1}.Distance(Frequencies{2: 1, 3: 3}), 0.5, 0)
	// The ranks less their mean are -1.5, -0.5, 0.5, 1.5 and -1, -1, 1.5, 0.5.
	jobs := []workload.Job{{Run: 1, Procs: 1}, {Run: 2, Procs: 1}, {Run: 3, Procs: 8}, {Run: 90, Procs: 4}, {Run: workload.Unknown, Procs: 2}}
	near(t, "the correlation", rankCorrelation(jobs), 3.5/math.Sqrt(5*4.5), 1e-9)
}
