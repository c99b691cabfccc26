package cli

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format/report"
	"sublet/internal/model/forecast/week"
	"sublet/internal/model/timeline"
	"sublet/internal/study/drawing"
)

type forecastFlags struct {
	stateDir, model, at, from, machine, plot string
	days                                     int
	length                                   time.Duration
	csv, score                               bool
	splits                                   []string
	source                                   traceFlags
}

func newForecast() *cobra.Command {
	var f forecastFlags
	cmd := &cobra.Command{
		Use:   "forecast [TRACE]",
		Short: "Show the chance that each machine is in use, hour by hour, for the week ahead",
		Long: `forecast gives the chance of any presence in each coming hour, for the machines of a trace,
or for this machine if you name none. It uses nothing after --at.`,
		Example: `  sublet forecast
  sublet forecast --from 18:00 --for 14h
  sublet forecast lab.csv.gz --tz America/New_York --at 2025-03-03 --plot week.png
  sublet forecast lab.csv.gz --gaps lab.gaps.csv --score`,
		RunE: f.run,
	}
	stateDirFlag(cmd, &f.stateDir)
	f.source.register(cmd)
	withJSON(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.model, "model", string(week.Blend), "the `name` of the model: blend, frequency, two-week or hmm")
	flags.StringVar(&f.at, "at", "", "forecast as of this `time` (default: now, or the end of a trace)")
	flags.IntVar(&f.days, "days", 7, "how many days to forecast")
	flags.StringVar(&f.machine, "machine", "", "show only the machine of this `name`; the others are still learned from")
	flags.BoolVar(&f.csv, "csv", false, "print CSV")
	flags.StringVar(&f.plot, "plot", "", "also draw the heat map in this .png or .svg `file`")
	durationFlag(cmd, &f.length, "for", "give the chance of staying free for this long")
	flags.StringVar(&f.from, "from", "", "the `time` at which --for starts, like 18:00 or 2025-03-03T18:00 (default: --at)")
	flags.BoolVar(&f.score, "score", false, "score the model on the history, walking forward a week at a time")
	flags.StringSliceVar(&f.splits, "split", nil, "the `dates` on which the periods of --score begin (default: each quarter)")
	cmd.MarkFlagsMutuallyExclusive("csv", "json")
	cmd.MarkFlagsMutuallyExclusive("score", "for", "plot")
	cmd.MarkFlagsMutuallyExclusive("score", "for", "days")
	excludes(cmd, "score", "csv", "machine")
	return cmd
}

func (f *forecastFlags) check(cmd *cobra.Command) error {
	const mostDays = int(week.Horizon / timeline.Day)
	if err := week.Model(f.model).Check(); err != nil {
		return usagef("--model: %w", err)
	}
	switch {
	case f.days < 1 || f.days > mostDays:
		return usagef("--days must be from 1 to %d", mostDays)
	case f.length == 0 && (f.from != "" || cmd.Flags().Changed("for")):
		return usagef("say how long the machine must stay free, as in --for 8h")
	case len(f.splits) > 0 && !f.score:
		return usagef("--split goes with --score")
	}
	return nil
}

func (f *forecastFlags) run(cmd *cobra.Command, args []string) error {
	if err := cmp.Or(f.check(cmd), checkPlot(f.plot), checkFiles(f.source.files(args, f.stateDir), f.plot)); err != nil {
		return err
	}
	trace, at, err := f.source.readAsOf(cmd, args, f.stateDir, f.at)
	switch {
	case err != nil:
		return err
	case len(trace) == 0:
		return fmt.Errorf("there is no presence before %s to forecast from", at.Format(time.RFC3339))
	case f.score:
		return f.printScore(cmd, trace, at.Location())
	}
	return f.printForecast(cmd, trace, at)
}

// printForecast takes the trace as it was known at the time given, which is in
// the owners' zone.
func (f *forecastFlags) printForecast(cmd *cobra.Command, trace timeline.Trace, at time.Time) error {
	if f.machine != "" {
		if _, err := pickMachine(trace, f.machine); err != nil {
			return fmt.Errorf("before %s, %w", sayDate(at), err)
		}
	}
	forecast, err := week.New(trace, at, at.Location(), week.Model(f.model))
	if err != nil {
		return err
	}
	noteHistory(cmd, trace.Extent(), at)
	names := slices.DeleteFunc(forecast.Machines(), func(name string) bool { return f.machine != "" && name != f.machine })
	if f.length > 0 {
		return f.printStays(cmd, forecast, names, at)
	}
	heat := drawing.HeatMap{Title: "Chance of use of " + report.Count(len(names), "machine"), Hours: forecast.Hours(24 * f.days)}
	if len(names) == 1 {
		heat.Title = "Chance of use of " + names[0]
	}
	heat.Title += ", as of " + sayDate(at)
	for _, name := range names {
		chances, err := forecast.Busy(name, len(heat.Hours))
		if err != nil {
			return err
		}
		heat.Rows = append(heat.Rows, drawing.HeatRow{Name: name, Chances: chances})
	}
	if err := writePlot(f.plot, heat.WritePicture); err != nil {
		return err
	}
	return f.printHours(cmd, heat, at)
}
