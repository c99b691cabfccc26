package cli

import (
	"encoding/csv"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format/report"
	"sublet/internal/format/table"
	"sublet/internal/host/hardware"
	"sublet/internal/study/netprobe"
	"sublet/internal/study/probe"
)

func newProbe() *cobra.Command {
	return parent("probe", "Measure CPU and network load, and make some",
		"  sublet probe cpu\n  sublet probe net desk7:7477 --count 600",
		newProbeCPU(), newProbeReflect(), newProbeNet(), newProbeRing(), newProbeApp(), newProbeLoad(), newProbeExperiment(), newProbeWorker())
}

func newProbeWorker() *cobra.Command {
	return &cobra.Command{
		Use:     "worker",
		Short:   "Be one process of `probe app` or `probe load`, which start it themselves",
		Example: "  sublet probe app --processes 2",
		Hidden:  true,
		// A worker has no settings, so it does not fail for a file that its master
		// was told not to read.
		PersistentPreRunE: func(*cobra.Command, []string) error { return nil },
		RunE: func(cmd *cobra.Command, _ []string) error {
			// Ctrl-C reaches the whole group, and it is for the master to end its workers.
			signal.Ignore(os.Interrupt)
			if err := probe.Work(cmd.InOrStdin(), cmd.OutOrStdout()); err != nil {
				return exitError{1, err}
			}
			return nil
		},
	}
}

// everySecond calls tick until work returns, and once more after that.
func everySecond(work func() error, tick func()) error {
	ended := make(chan error, 1)
	go func() { ended <- work() }()
	ticks := time.Tick(time.Second)
	for {
		select {
		case err := <-ended:
			tick()
			return err
		case <-ticks:
			tick()
		}
	}
}

// instrumentView shows an instrument's rows as they come, as aligned text or as
// CSV. With --json it shows none, and the result comes at the end.
type instrumentView struct {
	json, csv bool

	cmd     *cobra.Command
	columns []string
	headed  bool
	// err is the first failure to write.
	err error
}

// register adds the flags to a command, and returns it.
func (v *instrumentView) register(cmd *cobra.Command) *cobra.Command {
	v.cmd = cmd
	cmd.Flags().BoolVar(&v.json, "json", false, "print JSON")
	cmd.Flags().BoolVar(&v.csv, "csv", false, "print CSV")
	cmd.MarkFlagsMutuallyExclusive("json", "csv")
	return cmd
}

// begin names the columns of the rows that follow.
func (v *instrumentView) begin(columns ...string) { v.columns = columns }

// row shows a value for each column, below the header if it is the first. A time
// is in full for programs, and the clock's for people.
func (v *instrumentView) row(values ...any) {
	if !v.headed {
		v.headed = true
		v.write(v.columns)
	}
	cells := make([]string, len(values))
	for i, value := range values {
		switch t, isTime := value.(time.Time); {
		case isTime && v.csv:
			cells[i] = t.Format("2006-01-02T15:04:05.000Z07:00")
		case isTime:
			cells[i] = t.Format(time.TimeOnly)
		default:
			cells[i] = fmt.Sprint(value)
		}
	}
	v.write(cells)
}

func (v *instrumentView) write(cells []string) {
	switch {
	case v.json || v.err != nil:
	case v.csv:
		v.err = csv.NewWriter(v.cmd.OutOrStdout()).WriteAll([][]string{cells})
	default:
		const leastWidth = 9
		padded := make([]string, len(cells))
		for i, cell := range cells {
			padded[i] = fmt.Sprintf("%*s", max(leastWidth, len(v.columns[i])+1), report.Plain(cell))
		}
		v.err = printf(v.cmd, "%s\n", strings.Join(padded, " "))
	}
}

// end prints the result as JSON, or below the rows its summary, if it is a fmt.Stringer.
func (v *instrumentView) end(result any) error {
	if v.csv || v.err != nil {
		return v.err
	}
	if summary, ok := result.(fmt.Stringer); ok {
		return showText(v.cmd, result, "\n"+summary.String())
	}
	return showText(v.cmd, result, "")
}

// figureCell words a figure, or is empty if the figure is unknown.
func figureCell(figure *float64, decimals int) string {
	if figure == nil {
		return ""
	}
	return strconv.FormatFloat(*figure, 'f', decimals, 64)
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
