package regress

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
)

// Two groups have 30 events in 10 minutes and 6 in 12, so the likeliest weights are
// the logarithms of 3 and of a half.
func TestNewtonFindsThePoissonRates(t *testing.T) {
	got, err := Newton{Rounds: 60, Tolerance: 1e-9, LongestStep: 0.5}.Fit(NewPrior([]float64{0, 0}, 0), func(q *Quadratic, w []float64) {
		slope, curvature := Poisson(30, 10*math.Exp(w[0]))
		q.Add([]float64{1, 0}, slope, curvature)
		slope, curvature = Poisson(6, 12*math.Exp(w[1]))
		q.Add([]float64{0, 1}, slope, curvature)
	})
	if want := []float64{math.Log(3), math.Log(0.5)}; err != nil || !floats.EqualApprox(got, want, 1e-8) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

// One measurement of 4 with precision 1 meets a prior of 2 with precision 3.
func TestThePriorCountsByItsPrecision(t *testing.T) {
	measured := func(q *Quadratic, w []float64) { q.Add([]float64{1, 0}, 4-w[0], 1) }
	if got, err := (Newton{Rounds: 1}).Fit(NewPrior([]float64{2, 7}, 3), measured); err != nil || !floats.EqualApprox(got, []float64{2.5, 7}, 1e-12) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := (Newton{Rounds: 1}).Fit(NewPrior([]float64{2, 7}, 0), measured); !errors.Is(err, ErrSingular) {
		t.Errorf("with nothing known of a weight: %v", err)
	}
}

func TestEachOnlineLearnerFindsTheWeightsOfGeneratedExamples(t *testing.T) {
	truth, draw := []float64{-1, 0.8}, rand.New(rand.NewPCG(1, 1))
	recursive, logistic := NewLogistic(NewPrior([]float64{0, 0}, 1)), NewFilter([]float64{0, 0}, 1)
	poisson, batch := NewFilter([]float64{0, 0}, 1), NewBatch(2)
	happens := func(chance float64) float64 { return math.Floor(chance + draw.Float64()) }
	for range 400 {
		for range 100 {
			x := []float64{1, 2*draw.Float64() - 1}
			outcome := happens(Sigmoid(Dot(truth, x)))
			recursive.Learn(x, outcome, 1)
			logistic.LearnLogistic(x, outcome, 1)
			batch.Add(x, happens(math.Exp(Dot(truth, x))), math.Exp(Dot(poisson.Weights, x)))
		}
		recursive.Refit(1)
		poisson.LearnPoisson(batch)
		batch.Reset()
	}
	for name, got := range map[string][]float64{"recursive": recursive.Weights, "logistic filter": logistic.Weights, "Poisson filter": poisson.Weights} {
		if floats.Distance(got, truth, 2) > 0.06 {
			t.Errorf("%s: got %v, want %v", name, got, truth)
		}
	}
}

func TestAFileKeepsWeightsByName(t *testing.T) {
	file := File{Version: 3, Decimals: 2, Regressions: []Features{{"z", []string{"b", "a"}}, {"y", []string{"c"}}}}
	text, err := file.Marshal([]float64{0.126, -1}, []float64{2})
	if want := `{"version":3,"z":{"a":-1,"b":0.13},"y":{"c":2}}`; err != nil || string(text) != want {
		t.Fatalf("got %s, %v", text, err)
	}
	got := make([]float64, 3)
	if err := file.Unmarshal(text, got[:2], got[2:]); err != nil || !slices.Equal(got, []float64{0.13, -1, 2}) {
		t.Errorf("got %v, %v", got, err)
	}
}
