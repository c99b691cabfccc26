package preloadsim

import (
	"math"
	"testing"
	"time"

	"sublet/internal/model/preload"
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
	if got := erlangB(3, 2); math.Abs(got-4.0/19) > 1e-12 {
		t.Errorf("got %v, want 4/19", got)
	}
}

// The offered load comes from the model's parameters, so the draw is checked too.
func TestBlockingWithNoPreloadingMatchesErlangB(t *testing.T) {
	for _, machines := range []int{1, 5, 10, 15} {
		s := paperScenario(60_000)
		s.Machines, s.Model.Rate, s.Model.MeanDuration = machines, 1.0/6, 48*time.Minute
		result, _ := recorded(t, mustLab(t, s), preload.Settings{Policy: preload.None})
		want := erlangB(machines, 10)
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
	result, _ := recorded(t, mustLab(t, s), preload.Settings{Policy: preload.OPP4, Threshold: 1})
	if want := 60 * (12 - (1-math.Exp(-1.2))/0.1); math.Abs(result.MeanWait-want) > 6 {
		t.Errorf("the mean wait is %.1f s, want %.1f", result.MeanWait, want)
	}
}

func TestPopularityHelpsAndDemandHelpsMost(t *testing.T) {
	order := []preload.Settings{{Policy: preload.None}, {Policy: preload.OPP2}, {Policy: preload.OPP1}, {Policy: preload.OPP3}, {Policy: preload.Demand}}
	comparison, err := Compare(mustLab(t, paperScenario(4000)), order)
	if err != nil {
		t.Fatal(err)
	}
	results := comparison.Policies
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
		point, err := Vary(s, []preload.Settings{{Policy: preload.OPP4}}, ThresholdAxis, float64(k+1))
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
	found, err := SizeFor(lab, []preload.Settings{{Policy: preload.OPP3}, {Policy: preload.None}}, target)
	if err != nil {
		t.Fatal(err)
	}
	sizes := found.Policies
	lab.Machines = sizes[0].Machines - 1
	fewer, _ := recorded(t, lab, preload.Settings{Policy: preload.OPP3})
	if !sizes[0].Met || sizes[0].MeanWait >= 60 || sizes[0].Blocking > 0.01 || fewer.MeanWait < 60 && fewer.Blocking <= 0.01 {
		t.Errorf("the size is %+v, and one fewer gives %+v", sizes[0], fewer.Measures)
	}
	if sizes[1].Met || sizes[1].Machines != 100 {
		t.Errorf("with no preloading, the size is %+v", sizes[1])
	}
}

// One image is used each morning and one each evening, and there is one machine.
// A policy that is blind to the clock can have only every other request ready.
func TestDemandLearnsTheTimeOfDay(t *testing.T) {
	lab := Lab{Machines: 1, Images: []preload.Image{{Name: "morning", LoadTime: 12 * time.Minute}, {Name: "evening", LoadTime: 12 * time.Minute}}}
	for i := range 2 * 180 {
		at := monday.Add(time.Duration(8+12*i) * time.Hour)
		lab.Requests = append(lab.Requests, preload.Request{Arrival: at, Image: lab.Images[i%2].Name, Duration: time.Minute})
	}
	if result, _ := recorded(t, lab, preload.Settings{}); result.HitRate < 0.75 {
		t.Errorf("the hit rate is %.2f", result.HitRate)
	}
}
