package cli

import (
	"context"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format"
	"sublet/internal/host/hardware"
	"sublet/internal/study/netprobe"
)

// cpuSample has nil for what this system does not tell.
type cpuSample struct {
	Time      time.Time `json:"time"`
	Speed     *float64  `json:"speed"`
	WallToCPU *float64  `json:"wall_to_cpu"`
	Load      *float64  `json:"load"`
	Load5     *float64  `json:"load_5m"`
	Load15    *float64  `json:"load_15m"`
	CPU       *float64  `json:"cpu_pressure"`
	Memory    *float64  `json:"memory_pressure"`
	IO        *float64  `json:"io_pressure"`
	Stalled   *float64  `json:"cpu_stalled_s"`
}

// cpuReport has the last sample's figures at its top.
type cpuReport struct {
	Machine string `json:"machine"`
	Cores   int    `json:"cores"`
	cpuSample
	Samples []cpuSample `json:"samples"`
}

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
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkRanges(intRange{"count", count, 0, netprobe.MaxProbes}); err != nil {
				return err
			}
			if every < 10*time.Millisecond {
				return usagef("--every: give at least 10ms")
			}
			ctx, stop := untilInterrupted(cmd, 0)
			defer stop()
			result := cpuReport{Machine: hostName(), Cores: hardware.Read().Cores}
			ticks := time.Tick(every)
			for n := 1; view.err == nil && ctx.Err() == nil; n++ {
				result.cpuSample = sampleCPU(ctx, !passive)
				if result.show(cmd, &view); view.json {
					result.Samples = append(result.Samples, result.cpuSample)
				}
				if n == count {
					break
				}
				select {
				case <-ticks:
				case <-ctx.Done():
				}
			}
			return view.end(cmd, result, "")
		},
	}
	cmd.Flags().IntVar(&count, "count", 3, "how many samples to take; 0 goes on until Ctrl-C")
	durationFlag(cmd, &every, "every", "the time between samples")
	cmd.Flags().BoolVar(&passive, "no-benchmark", false, "only read the kernel's figures, which disturbs nobody")
	view.register(cmd)
	return cmd
}

func sampleCPU(ctx context.Context, benchmark bool) cpuSample {
	sample, reading := cpuSample{Time: time.Now().Round(time.Millisecond)}, hardware.Read()
	if load := reading.Load; load != nil {
		sample.Load, sample.Load5, sample.Load15 = &load.One, &load.Five, &load.Fifteen
	}
	if p := reading.Pressure; p != nil {
		sample.CPU, sample.Memory, sample.IO, sample.Stalled = &p.CPU, &p.Memory, &p.IO, new(p.CPUStalled.Seconds())
	}
	if !benchmark {
		return sample
	}
	if speed, err := hardware.Benchmark(ctx); err == nil {
		sample.Speed = &speed.Ratio
		if ratio := speed.WallToCPU(); ratio > 0 {
			sample.WallToCPU = &ratio
		}
	}
	return sample
}

func (r cpuReport) show(cmd *cobra.Command, view *instrumentView) {
	columns := []string{"time", "cores", "speed", "wall_to_cpu", "load", "load_5m", "load_15m", "cpu_pressure", "memory_pressure", "io_pressure"}
	cells := []string{
		view.stamp(r.Time), strconv.Itoa(r.Cores), probeFigure(r.Speed, 3), probeFigure(r.WallToCPU, 2),
		probeFigure(r.Load, 2), probeFigure(r.Load5, 2), probeFigure(r.Load15, 2),
		probeFigure(r.CPU, 4), probeFigure(r.Memory, 4), probeFigure(r.IO, 4),
	}
	if view.csv {
		columns, cells = append(columns, "cpu_stalled_s", "machine"), append(cells, probeFigure(r.Stalled, 3), format.AsText(r.Machine))
	}
	view.begin(cmd, columns...)
	view.row(cells...)
}
