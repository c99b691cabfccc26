package cli

import (
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format/table"
	"sublet/internal/host/hardware"
	"sublet/internal/study/netprobe"
	"sublet/internal/study/probe"
)

func newProbeCPU() *cobra.Command {
	var (
		count   int
		every   = time.Second
		passive bool
		view    instrumentView
	)
	cmd := &cobra.Command{
		Use:   "cpu",
		Short: "Show this machine's speed, load and pressure",
		Long: `cpu samples this machine. speed is one core's, by a fixed benchmark of about 0.1 s, and
wall_to_cpu is 1 if the benchmark had a core to itself. load is the load average over one
minute. A pressure is the share of the last ten seconds in which some task had to wait.`,
		Example: "  sublet probe cpu\n  sublet probe cpu --count 0 --every 5m --no-benchmark --csv > load.csv",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkRanges(intRange{"count", count, 0, netprobe.MaxProbes}); err != nil {
				return err
			}
			if every < 10*time.Millisecond {
				return usagef("--every: give at least 10ms")
			}
			ctx, stop := untilInterrupted(cmd)
			defer stop()
			result := probe.CPUReport{Machine: hostName(), Cores: hardware.Read().Cores}
			ticks := time.Tick(every)
			for n := 1; view.err == nil && ctx.Err() == nil; n++ {
				result.CPUSample = probe.SampleCPU(ctx, !passive)
				showCPU(&view, result)
				if view.json {
					result.Samples = append(result.Samples, result.CPUSample)
				}
				if n == count {
					break
				}
				select {
				case <-ticks:
				case <-ctx.Done():
				}
			}
			return view.end(result)
		},
	}
	cmd.Flags().IntVar(&count, "count", 3, "how many samples to take; 0 goes on until Ctrl-C")
	durationFlag(cmd, &every, "every", "the time between samples")
	cmd.Flags().BoolVar(&passive, "no-benchmark", false, "only read the kernel's figures, which disturbs nobody")
	return view.register(cmd)
}

// showCPU shows the latest sample.
func showCPU(view *instrumentView, r probe.CPUReport) {
	columns := []string{"time", "cores", "speed", "wall_to_cpu", "load", "load_5m", "load_15m", "cpu_pressure", "memory_pressure", "io_pressure"}
	cells := []any{
		r.Time, r.Cores, figureCell(r.Speed, 3), figureCell(r.WallToCPU, 2), figureCell(r.Load, 2), figureCell(r.Load5, 2), figureCell(r.Load15, 2),
		figureCell(r.CPU, 4), figureCell(r.Memory, 4), figureCell(r.IO, 4),
	}
	if view.csv {
		columns, cells = append(columns, "cpu_stalled_s", "machine"), append(cells, figureCell(r.Stalled, 3), table.AsText(r.Machine))
	}
	view.begin(columns...)
	view.row(cells...)
}
