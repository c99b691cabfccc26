package preload

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func paperScenario(requests int) Scenario {
	model := Poisson{Requests: requests, Rate: 0.5, Images: 50, Skew: 1, MeanDuration: 2 * time.Hour, Seed: 1}
	return Scenario{Machines: 155, Model: model, LoadTimes: LoadTimes{Usual: 12 * time.Minute}}
}

func mustLab(t *testing.T, s Scenario) Lab {
	t.Helper()
	lab, err := s.Lab()
	if err != nil {
		t.Fatal(err)
	}
	return lab
}

// With 2 erlangs on 3 machines, the formula is (8/6) / (1 + 2 + 2 + 8/6).
func TestErlangBByHand(t *testing.T) {
	if got := ErlangB(3, 2); math.Abs(got-4.0/19) > 1e-12 {
		t.Errorf("got %v, want 4/19", got)
	}
}

// The offered load comes from the model's parameters, so the draw is checked too.
func TestBlockingWithNoPreloadingMatchesErlangB(t *testing.T) {
	for _, machines := range []int{1, 5, 10, 15} {
		s := paperScenario(60_000)
		s.Machines, s.Model.Rate, s.Model.MeanDuration = machines, 1.0/6, 48*time.Minute
		result, _ := recorded(t, mustLab(t, s), Settings{Policy: None})
		want := ErlangB(machines, 10)
		if math.Abs(result.Blocking-want) > 0.008 || math.Abs(result.Utilisation-10*(1-want)/float64(machines)) > 0.01 || result.MeanWait != 720 {
			t.Errorf("%d machines: %+v; want blocking of %.4f", machines, result.Measures, want)
		}
	}
}

// With one copy always on order, a request waits for the rest of the load that the
// one before it began: L - (1 - exp(-rL)) / r on average.
func TestOneCopyOfOneImageWaitsAsTheoryHasIt(t *testing.T) {
	s := paperScenario(20_000)
	s.Machines, s.Model.Images, s.Model.Rate = 50, 1, 0.1
	result, _ := recorded(t, mustLab(t, s), Settings{Policy: OPP4, Threshold: 1})
	if want := 60 * (12 - (1-math.Exp(-1.2))/0.1); math.Abs(result.MeanWait-want) > 6 {
		t.Errorf("the mean wait is %.1f s, want %.1f", result.MeanWait, want)
	}
}

func TestPopularityHelpsAndDemandHelpsMost(t *testing.T) {
	order := []Settings{{Policy: None}, {Policy: OPP2}, {Policy: OPP1}, {Policy: OPP3}, {Policy: Demand}}
	results, err := Compare(mustLab(t, paperScenario(4000)), order)
	if err != nil {
		t.Fatal(err)
	}
	for i, r := range results[1:] {
		if r.MeanWait > 0.8*results[i].MeanWait {
			t.Errorf("%s waits %.0f s, and %s %.0f s", r.Policy, r.MeanWait, results[i].Policy, results[i].MeanWait)
		}
	}
}

// This is the paper's figure 6.
func TestTheEffectOfKFades(t *testing.T) {
	s := paperScenario(4000)
	s.LoadTimes.Usual = 45 * time.Minute
	var ratios []float64
	for k := range 4 {
		point, err := Vary(s, []Settings{{Policy: OPP4}}, ThresholdAxis, float64(k+1))
		if err != nil {
			t.Fatal(err)
		}
		ratios = append(ratios, point.Results[0].WaitRatio)
	}
	if ratios[0] > 0.5 || ratios[0]-ratios[1] < 0.1 || math.Abs(ratios[2]-ratios[3]) > 0.01 {
		t.Errorf("the waits are %.3f of no preloading", ratios)
	}
}

func TestTheSizeMeetsTheTargetAndOneFewerDoesNot(t *testing.T) {
	s := paperScenario(1500)
	s.Machines, s.Model.Images, s.Model.Rate = 100, 5, 0.1
	lab, target := mustLab(t, s), Target{time.Minute, 0.01}
	sizes, err := SizeFor(lab, []Settings{{Policy: OPP3}, {Policy: None}}, target)
	if err != nil {
		t.Fatal(err)
	}
	lab.Machines = sizes[0].Machines - 1
	fewer, _ := recorded(t, lab, Settings{Policy: OPP3})
	if !sizes[0].Met || sizes[0].MeanWait >= 60 || sizes[0].Blocking > 0.01 || fewer.MeanWait < 60 && fewer.Blocking <= 0.01 {
		t.Errorf("the size is %+v, and one fewer gives %+v", sizes[0], fewer.Measures)
	}
	if sizes[1].Met || sizes[1].Machines != 100 {
		t.Errorf("with no preloading, the size is %+v", sizes[1])
	}
}

func TestARankingStaysInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var r ranking
		images, want := []*image{{id: 0}, {id: 1}, {id: 2}, {id: 3}}, make([]int, 4)
		for _, step := range rapid.SliceOf(rapid.IntRange(0, 7)).Draw(t, "steps") {
			if id := step % 4; step < 4 || want[id] == 0 {
				r.raise(images[id])
				want[id]++
			} else {
				r.lower(images[id])
				want[id]--
			}
			for i, next := range r.order {
				if r.count(next) != want[next.id] || i > 0 && want[r.order[i-1].id] < want[next.id] {
					t.Fatalf("the counts are %v, and the ranking %+v", want, r)
				}
			}
		}
	})
}

func TestTheQuickLogarithmIsClose(t *testing.T) {
	for x := 1e-9; x < 1e9; x *= 1.01 {
		if math.Abs(ln(x)-math.Log(x)) > 0.006 {
			t.Fatalf("ln(%v) = %v", x, ln(x))
		}
	}
}

// Under Poisson arrivals the chance of k or more requests is known.
func TestTheForecastLearnsPoissonChances(t *testing.T) {
	model := Poisson{Requests: 6000, Rate: 0.25, Images: 3, Seed: 1}
	p, err := NewPlanner(Settings{}, mustLab(t, Scenario{Machines: 1, Model: model, LoadTimes: LoadTimes{Usual: 12 * time.Minute}}).Images)
	if err != nil {
		t.Fatal(err)
	}
	var mean [3]float64
	for i, request := range model.Draw() {
		p.Observe(request)
		for k := range mean {
			if i >= 3000 {
				mean[k] += p.policy.(*demand).forecast.chance(p.catalogue.find("generated-1"), k+1) / 3000
			}
		}
	}
	for k, want := range []float64{1 - 1/math.E, 1 - 2/math.E, 1 - 2.5/math.E} {
		if math.Abs(mean[k]-want) > 0.04 {
			t.Errorf("the chance of %d or more is %.3f, want %.3f", k+1, mean[k], want)
		}
	}
}
