package probe

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

// ProcessReport is one process's part of a report. Processes count from 1.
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
	Ratio     float64         `json:"ratio"`
	UnitRatio float64         `json:"unit_ratio"`
	Limiting  int             `json:"limiting_process"`
	Processes []ProcessReport `json:"processes"`
}

// RunApp starts the application, has it do one workload, and ends it.
func RunApp(ctx context.Context, layout Layout, work Workload, progress func(done, total int64)) (AppReport, error) {
	start := time.Now()
	app, err := startApp(ctx, layout)
	if err != nil {
		return AppReport{}, err
	}
	defer app.Close()
	r := AppReport{Startup: time.Since(start).Seconds(), UnitRatio: float64(work.Communications) / float64(work.Computations)}
	run, err := app.Run(work, progress)
	if err != nil {
		return r, err
	}
	r.Seconds, r.Ratio, r.Limiting = run.Elapsed.Seconds(), run.Ratio(), run.Limiting()+1
	for i, p := range run.Processes {
		r.Processes = append(r.Processes, ProcessReport{
			i + 1, cmp.Or(layout.site(i).Host, "localhost"), p.SendsTo + 1,
			p.Computation.Seconds(), p.Communication.Seconds(), p.Ratio(), p.Loops, p.Messages, p.Bytes,
		})
	}
	return r, nil
}

// String sums the run up for people.
func (r AppReport) String() string {
	return fmt.Sprintf("The run took %.3f s, after %.3f s to start. The highest ratio of communication to computation is %.3f.\nProcess %d on %s computed most slowly.\n",
		r.Seconds, r.Startup, r.Ratio, r.Limiting, r.Processes[r.Limiting-1].Host)
}
