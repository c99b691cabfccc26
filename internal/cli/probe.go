package cli

import (
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format/report"
	"sublet/internal/study/probe"
)

func newProbe() *cobra.Command {
	cmd := parent("probe", "Measure CPU and network load, and make some",
		newProbeCPU(), newProbeReflect(), newProbeNet(), newProbeRing(), newProbeApp(), newProbeLoad(), newProbeExperiment(), newProbeWorker())
	cmd.Example = "  sublet probe cpu\n  sublet probe net desk7:7477 --count 600"
	return cmd
}

func newProbeWorker() *cobra.Command {
	return &cobra.Command{
		Use:     "worker",
		Short:   "Be one process of `probe app` or `probe load`, which start it themselves",
		Example: "  sublet probe app --processes 2",
		Hidden:  true,
		Args:    cobra.NoArgs,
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

// localWorker is the command that starts a worker on this machine.
func localWorker() ([]string, error) {
	self, err := os.Executable()
	return []string{self, "probe", "worker"}, err
}

// untilInterrupted returns a context that Ctrl-C ends, and that ends after limit
// unless that is zero.
func untilInterrupted(cmd *cobra.Command, limit time.Duration) (context.Context, func()) {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	if limit == 0 {
		return ctx, stop
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	return ctx, func() { cancel(); stop() }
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

// intRange is the bounds of a flag.
type intRange struct {
	flag               string
	value, least, most int
}

func checkRanges(ranges ...intRange) error {
	for _, r := range ranges {
		if r.value < r.least || r.value > r.most {
			return usagef("--%s is %d; give a number from %d to %d", r.flag, r.value, r.least, r.most)
		}
	}
	return nil
}

// instrumentView shows an instrument's rows as they come, as aligned text or as
// CSV. With --json it shows none, and the result comes at the end.
type instrumentView struct {
	output
	csv bool

	w       io.Writer
	columns []string
	headed  bool
	// err is the first failure to write.
	err error
}

func (v *instrumentView) register(cmd *cobra.Command) {
	v.output.register(cmd)
	cmd.Flags().BoolVar(&v.csv, "csv", false, "print CSV")
	cmd.MarkFlagsMutuallyExclusive("json", "csv")
}

func (v *instrumentView) live() bool { return !v.json && !v.csv }

func (v *instrumentView) begin(cmd *cobra.Command, columns ...string) {
	v.w, v.columns = cmd.OutOrStdout(), columns
}

func (v *instrumentView) row(cells ...string) {
	if !v.headed {
		v.headed = true
		v.row(v.columns...)
	}
	switch {
	case v.json || v.err != nil:
	case v.csv:
		v.err = csv.NewWriter(v.w).WriteAll([][]string{cells})
	default:
		const leastWidth = 9
		padded := make([]string, len(cells))
		for i, cell := range cells {
			padded[i] = fmt.Sprintf("%*s", max(leastWidth, len(v.columns[i])+1), report.Plain(cell))
		}
		_, v.err = fmt.Fprintln(v.w, strings.Join(padded, " "))
	}
}

// stamp is the time in a row: in full for programs, and the clock for people.
func (v *instrumentView) stamp(t time.Time) string {
	if v.csv {
		return t.Format("2006-01-02T15:04:05.000Z07:00")
	}
	return t.Format(time.TimeOnly)
}

// end prints the result as JSON, or below the live view its summary, if any.
func (v *instrumentView) end(cmd *cobra.Command, result any, summary string) error {
	if v.csv || v.err != nil {
		return v.err
	}
	return v.print(cmd, result, func(w io.Writer) error {
		_, err := io.WriteString(w, summary)
		return err
	})
}

// probeFigure words a figure, or gives an empty cell if it is unknown.
func probeFigure(figure *float64, decimals int) string {
	if figure == nil {
		return ""
	}
	return strconv.FormatFloat(*figure, 'f', decimals, 64)
}

// probeMillis returns a duration in milliseconds, to the microsecond.
func probeMillis(d time.Duration) *float64 {
	return new(math.Round(float64(d)/float64(time.Microsecond)) / 1000)
}
