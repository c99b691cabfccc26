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
