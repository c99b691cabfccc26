package batchsim

import (
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"testing"
	"time"
)

func TestASpreadHasTheSampleDeviationAndNearestRanks(t *testing.T) {
	values := make([]float64, 40)
	for i := range values {
		values[i] = float64(40 - i)
	}
	same := func(x float64) float64 { return x }
	s := spreadOf(values, same)
	if s.Mean != 20.5 || math.Abs(s.Deviation-math.Sqrt(40*41/12.0)) > 1e-9 || s.Low != 2 || s.High != 38 || !s.Holds(2) || s.Holds(39) {
		t.Errorf("got %+v", s)
	}
	if one := spreadOf([]float64{7}, same); one.Mean != 7 || one.Deviation != 0 || one.Low != 7 || one.High != 7 {
		t.Errorf("one member gives %+v", one)
	}
}

// generated returns a log that would keep a share of the processors busy, with
// jobs of up to two hours and of up to a third of them.
func generated(jobs, procs int, load float64) []row {
	random := rand.New(rand.NewPCG(1, 2))
	rows, largest := make([]row, jobs), procs/3
	gap, at := hour*float64(1+largest)/2/float64(procs)/load, 0.0
	for i := range rows {
		at += gap * random.ExpFloat64()
		run := 1 + random.Int64N(2*hour)
		rows[i] = row{int64(at), run, run * (1 + random.Int64N(5)), 1 + random.IntN(largest), random.IntN(20)}
	}
	return rows
}

func TestAnEnsembleFollowsItsSeedAndItsLoad(t *testing.T) {
	study := Study{Procs: 12, Policy: EASY, Deadline: 3 * time.Hour, Pool: &Pool{Schedule: labSchedule(t, 1), Cores: 2, Speed: 1}}
	actual, err := study.Run(logOf(generated(1500, 12, 0.8)...))
	if err != nil {
		t.Fatal(err)
	}
	draw := func(seed uint64, load float64, cores int) *Ensemble {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		e, err := study.RunEnsemble(actual, Draws{Members: 5, Seed: seed, Load: load})
		if err != nil {
			t.Fatal(err)
		}
		return e
	}
	e := draw(1, 1, 4)
	if e.Members != 5 || e.MeanWait.Deviation == 0 || len(e.Classes) != 3 {
		t.Errorf("%d members, with a deviation of %v and %d classes", e.Members, e.MeanWait.Deviation, len(e.Classes))
	}
	if saved := e.Desktops.MeanWaitSaved.Mean; saved <= 0 || math.Abs(e.Alone.MeanWait.Mean-e.MeanWait.Mean-saved) > 1e-6 {
		t.Errorf("from %v to %v is not a saving of %v", e.Alone.MeanWait.Mean, e.MeanWait.Mean, saved)
	}
	if !reflect.DeepEqual(e, draw(1, 1, 1)) || reflect.DeepEqual(e.MeanWait, draw(2, 1, 4).MeanWait) {
		t.Error("the seed alone does not decide the ensemble")
	}
	if busy := draw(1, 2, 4); busy.Late.Mean <= e.Late.High || busy.HoldsReal {
		t.Errorf("at twice the load the risk is %v, against %v", busy.Late.Mean, e.Late.Mean)
	}
}
