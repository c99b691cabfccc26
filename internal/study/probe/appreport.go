package probe

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// ProcessReport is one process's account of a run. Processes count from 1.
// Communication includes the wait for slower processes. Ratio is that time over the
// time spent computing, or zero if there was no computing.
type ProcessReport struct {
	Process       int     `json:"process"`
	Host          string  `json:"host"`
	SendsTo       int     `json:"sends_to"`
	Computation   float64 `json:"computation_s"`
	Communication float64 `json:"communication_s"`
	Ratio         float64 `json:"ratio"`
	Loops         int64   `json:"loops"`
	Messages      int64   `json:"messages_received"`
	Bytes         int64   `json:"received_bytes"`
}

// AppReport describes one run of the application.
type AppReport struct {
	Seconds float64 `json:"run_s"`
	Startup float64 `json:"startup_s"`
	// Ratio is the highest among the processes, and UnitRatio is of operations.
	Ratio     float64 `json:"ratio"`
	UnitRatio float64 `json:"unit_ratio"`
	// Limiting is the process that the others had to wait for: the one that took
	// longest over each loop of its computing.
	Limiting  int             `json:"limiting_process"`
	Processes []ProcessReport `json:"processes"`
	// highestRatio is the process whose ratio is Ratio.
	highestRatio int
}

func newAppReport(work Workload, elapsed time.Duration, processes []ProcessReport) AppReport {
	highest := func(by func(ProcessReport) float64) ProcessReport {
		return slices.MaxFunc(processes, func(a, b ProcessReport) int { return cmp.Compare(by(a), by(b)) })
	}
	waiting := highest(func(p ProcessReport) float64 { return p.Ratio })
	slowest := highest(func(p ProcessReport) float64 { return p.Computation / float64(max(1, p.Loops)) })
	return AppReport{
		Seconds: elapsed.Seconds(), Ratio: waiting.Ratio, UnitRatio: float64(work.Communications) / float64(work.Computations),
		Limiting: slowest.Process, Processes: processes, highestRatio: waiting.Process,
	}
}

// RunApp starts the application, has it do one workload, and ends it.
func RunApp(ctx context.Context, layout Layout, work Workload, progress func(done, total int64)) (AppReport, error) {
	start := time.Now()
	app, err := startApp(ctx, layout)
	if err != nil {
		return AppReport{}, err
	}
	defer app.Close()
	startup := time.Since(start)
	r, err := app.Run(work, progress)
	r.Startup = startup.Seconds()
	return r, err
}

// String sums the run up for people.
func (r AppReport) String() string {
	return fmt.Sprintf("The run took %.3f s, after %.3f s to start. The highest ratio of communication to computation is %.3f.\nProcess %d on %s computed most slowly.\n",
		r.Seconds, r.Startup, r.Ratio, r.Limiting, r.Processes[r.Limiting-1].Host)
}
