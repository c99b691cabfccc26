package loadline

import (
	"errors"
	"math"
	"reflect"
	"slices"
	"testing"

	"sublet/internal/model/cpuload"

	"pgregory.net/rapid"
)

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-6*max(1, math.Abs(b)) }

func mustFit(t *testing.T, points []Point) Fit {
	t.Helper()
	fit, err := FitLine(points)
	if err != nil {
		t.Fatal(err)
	}
	return fit
}

// The means are 1.5 and 13, Sxx is 5, Sxy is 9 and Syy is 18. So the slope is
// 9/5, the intercept 13 - 1.8*1.5, and R² is 81/90.
func TestALineWorkedByHand(t *testing.T) {
	fit := mustFit(t, []Point{{0, 10}, {1, 13}, {2, 13}, {3, 16}})
	if !near(fit.Slope, 1.8) || !near(fit.Intercept, 10.3) || !near(fit.R2, 0.9) || fit.Outliers != nil {
		t.Errorf("got %+v", fit)
	}
}

// Section 8.3.2, case (a). The run at load 4 is 90 s slow. It lifts the first
// line by 10 s, so the residuals are eight of -10 and one of 80, and their
// standard deviation is 30.
func TestARunTwoDeviationsFromTheLineIsLeftOut(t *testing.T) {
	var points []Point
	for load := range 9 {
		points = append(points, Point{float64(load), float64(100 + 20*load)})
	}
	points[4].Seconds += 90
	fit := mustFit(t, points)
	if !near(fit.Slope, 20) || !near(fit.Intercept, 100) || !near(fit.R2, 1) || !near(fit.R2All, 24000.0/31200) || !slices.Equal(fit.Outliers, []int{4}) {
		t.Errorf("got %+v", fit)
	}
}

// Section 8.3.2, case (b): one errant run turns the trend downward. It is judged
// against the flat line, and the rest rise.
func TestAFallingTrendIsJudgedAgainstAFlatLine(t *testing.T) {
	points := []Point{{0, 300}}
	for load := range 9 {
		points = append(points, Point{float64(load), float64(50 + load)})
	}
	if fit := mustFit(t, points); !near(fit.Slope, 1) || !near(fit.Intercept, 50) || fit.R2All != 0 || !slices.Equal(fit.Outliers, []int{0}) {
		t.Errorf("got %+v", fit)
	}
	if fit := mustFit(t, []Point{{0, 30}, {1, 20}, {2, 10}}); fit.Line != (Line{0, 20}) || fit.R2 != 0 {
		t.Errorf("a true fall gave %+v", fit)
	}
}

func TestRunsAtOneLoadGiveNoLine(t *testing.T) {
	for _, points := range [][]Point{nil, {{1, 5}}, {{0.1, 5}, {0.1, 6}, {0.1, 7}}} {
		if _, err := FitLine(points); !errors.Is(err, ErrNoSpread) {
			t.Errorf("%v: %v", points, err)
		}
	}
}

func TestAnExactLineIsFoundWithNoOutliers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := Line{float64(rapid.IntRange(0, 999).Draw(t, "slope")) / 7, rapid.Float64Range(1, 1e4).Draw(t, "intercept")}
		var points []Point
		for _, tenths := range rapid.SliceOfNDistinct(rapid.IntRange(0, 200), 2, 50, rapid.ID).Draw(t, "loads") {
			points = append(points, Point{float64(tenths) / 10, want.At(float64(tenths) / 10)})
		}
		if fit, err := FitLine(points); err != nil || !near(fit.Slope, want.Slope) || !near(fit.Intercept, want.Intercept) || fit.Outliers != nil {
			t.Fatalf("got %+v, %v", fit, err)
		}
	})
}

// By Chebyshev's inequality at most a quarter of any runs can be outliers.
func TestAnyRunsGiveARisingLineAndKeepMostOfThem(t *testing.T) {
	point := rapid.Custom(func(t *rapid.T) Point {
		return Point{rapid.Float64Range(0, 50).Draw(t, "load"), rapid.Float64Range(1e-3, 1e6).Draw(t, "seconds")}
	})
	rapid.Check(t, func(t *rapid.T) {
		points := append(rapid.SliceOf(point).Draw(t, "runs"), Point{0, 1}, Point{1, 1})
		fit, err := FitLine(points)
		if sound := fit.Slope >= 0 && fit.R2 >= 0 && fit.R2 <= 1 && 4*len(fit.Outliers) <= len(points); err != nil || !sound {
			t.Fatalf("got %+v, %v", fit, err)
		}
	})
}

// Section 8.3.1: the class gives the slope, and one run the intercept.
func TestOneRunPlacesANewJobsLine(t *testing.T) {
	class, trial := Line{20, 100}, Point{1, 60}
	if got := class.Shifted(trial); got != (Line{20, 40}) {
		t.Errorf("shifted: %v", got)
	}
	if got := class.Scaled(trial); got != (Line{10, 50}) {
		t.Errorf("scaled: %v", got)
	}
}

func TestARunHasNoPartInItsOwnPrediction(t *testing.T) {
	var points []Point
	for i := range 25 {
		points = append(points, Point{float64(i % 4), float64(10 + 3*(i%4) + i%3)})
	}
	changed := slices.Clone(points)
	changed[17].Seconds++
	if before, after := CrossValidate(points), CrossValidate(changed); before[17].Predicted != after[17].Predicted || before[18] == after[18] {
		t.Errorf("cross-validation: %v, then %v", before[17:19], after[17:19])
	}
	before, after := WalkForward(points, 5), WalkForward(changed, 5)
	if !slices.Equal(before[:12], after[:12]) || before[12].Predicted != after[12].Predicted || before[13] == after[13] {
		t.Errorf("walking forward: %v, then %v", before, after)
	}
}

func TestTenPercentIsOfTheActualTime(t *testing.T) {
	if got := Evaluate([]Prediction{{110, 100}, {100, 90}, {91, 100}, {0, 100}}); got.Runs != 4 || got.Within != 0.5 || !near(got.MeanError, (0.1+1.0/9+0.09+1)/4) {
		t.Errorf("got %+v", got)
	}
}

func machine(name string, load float64, cores, own int) cpuload.Machine {
	return cpuload.Machine{Name: name, Load: load, Cores: cores, Own: own}
}

func TestLoadMattersOnceItExceedsTheFreeCores(t *testing.T) {
	for m, want := range map[cpuload.Machine]float64{
		machine("paper", 2.5, 1, 1): 2.5, machine("roomy", 7, 8, 1): 0, machine("full", 11, 8, 1): 0.5, machine("wide job", 8, 8, 8): 1, machine("too wide", 0, 2, 4): 1,
	} {
		if got := m.Excess(); got != want {
			t.Errorf("%+v: got %v, want %v", m, got, want)
		}
	}
	if got := Limiting([]cpuload.Machine{machine("big", 9, 16, 1), machine("small", 2, 2, 1)}); got.Name != "small" {
		t.Errorf("the limiting machine is %s", got.Name)
	}
}

func TestAProcessMoreIsNotWorthALoadedMachine(t *testing.T) {
	lines := map[int]Line{1: {120, 120}, 2: {60, 65}, 3: {40, 50}, 4: {30, 40}}
	got := Sizes(lines, []cpuload.Machine{machine("busy", 2, 1, 1), machine("idle", 0, 1, 1), machine("calm", 0.5, 1, 1)})
	want := []Size{{2, []string{"idle", "calm"}, 95}, {1, []string{"idle"}, 120}, {3, []string{"idle", "calm", "busy"}, 130}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
}

// Section 8.8.4: a move needs a better machine, and enough of the job left.
func TestMovingPaysOnlyIfItSavesMoreThanItCosts(t *testing.T) {
	line := Line{100, 100}
	on := []cpuload.Machine{machine("a", 1, 1, 1), machine("b", 3, 1, 1), machine("c", 3, 1, 1)}
	spare := []cpuload.Machine{machine("x", 0.5, 1, 1), machine("y", 0, 1, 1), machine("z", 2, 1, 1)}
	both := []Swap{{"b", "y"}, {"c", "x"}}
	for name, c := range map[string]struct{ got, want Move }{
		"half done":              {PlanMove(line, on, spare, 0.5, 30), Move{both, 200, 130, true}},
		"nearly done":            {PlanMove(line, on, spare, 0.875, 30), Move{both, 50, 55, false}},
		"another is just as bad": {PlanMove(line, on, spare[:1], 0, 0), Move{[]Swap{}, 400, 400, false}},
	} {
		if !reflect.DeepEqual(c.got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, c.got, c.want)
		}
	}
}
