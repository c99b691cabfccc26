package probe

import (
	"runtime"
	"slices"
	"testing"
	"time"

	"sublet/internal/host/hardware"
	"sublet/internal/host/proc"
	"sublet/internal/model/cpuload"
	"sublet/test/testenv"
)

func needLinux(t *testing.T) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux keeps a process to one core")
	}
}

func TestAWorkerIsKeptToItsCoreAndShowsInItsQueue(t *testing.T) {
	needLinux(t)
	cores, err := hardware.AllowedCores(0)
	must(t, err)
	core := cores[len(cores)-1]
	site := Site{Cores: []int{core}}
	w, err := startWorker(t.Context(), "worker", site, task{Compute: &burstTask{Size: 1, Length: testenv.Patience}})
	must(t, err)
	defer w.stop()
	allowed, err := hardware.AllowedCores(w.process.Process.Pid)
	must(t, err)
	if !slices.Equal(allowed, site.Cores) {
		t.Errorf("the worker may use the cores %v", allowed)
	}
	testenv.Eventually(t, "load on the core", func() bool {
		queues, _ := proc.RunQueues(0)
		return queues[core] > 0
	})
	if after, _ := hardware.AllowedCores(0); !slices.Equal(after, cores) {
		t.Errorf("this process was left on %v", after)
	}
}

func TestAnExperimentRunsEachSizeInEachRound(t *testing.T) {
	needLinux(t)
	for _, pinned := range []bool{true, false} {
		experiment := Experiment{Processes: []int{1, 3}, Work: time.Millisecond, MaxLoad: 1, Pinned: pinned, Rounds: 1, Length: time.Hour}
		rounds, err := experiment.Run(t.Context(), func(int64, int64) {})
		if err != nil || len(rounds) != 1 || len(rounds[0].Runs) != 2 {
			t.Fatalf("got %+v, %v", rounds, err)
		}
		if run := rounds[0].Runs[1]; run.Processes != 3 || run.Seconds <= 0 || run.Ratio <= 0 || run.PilotRatio <= 0 || run.Benchmark <= 0 || rounds[0].NewJob.Processes != 1 {
			t.Errorf("got %+v", rounds[0])
		}
	}
}

func TestAnExperimentEndsOnTime(t *testing.T) {
	needLinux(t)
	experiment := Experiment{Processes: []int{2}, Work: time.Hour, MaxLoad: 1, Rounds: 1, Length: 600 * time.Millisecond}
	if rounds, err := experiment.Run(t.Context(), func(int64, int64) {}); err != nil || len(rounds) != 0 {
		t.Errorf("got %+v, %v", rounds, err)
	}
}

// The rounds are generated: run time follows the load exactly, and the other
// measures vary without it.
func TestOnlyAMeasureThatFollowsRunTimeIsSaidToPredict(t *testing.T) {
	var rounds []Round
	for i := range 30 {
		load := float64(i % 4)
		run := Observation{Run: cpuload.Run{Load: load, Seconds: 1 + load, Processes: 2, Ratio: float64(i % 3)}, Delay: time.Duration(i%5) * time.Millisecond}
		half := run
		half.Seconds /= 2
		rounds = append(rounds, Round{[]Observation{run}, half})
	}
	findings := Evaluate(rounds, 10)
	for _, finding := range findings.Measures {
		if isLoad := finding.Measure == "load"; finding.Predicts != isLoad || (finding.Within == 1) != isLoad || finding.Runs != 20 {
			t.Errorf("got %+v", finding)
		}
	}
	// Keeping the slope is right only at the load of the calibration run.
	if findings.Scaled.Within != 1 || findings.Shifted.Within != 0.25 {
		t.Errorf("scaled %+v, shifted %+v", findings.Scaled, findings.Shifted)
	}
}
