package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format"
	"sublet/internal/format/fileio"
	"sublet/internal/format/presence"
	"sublet/internal/format/report"
	"sublet/internal/format/table"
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
	out                                      output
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
		Args: cobra.MaximumNArgs(1),
		RunE: f.run,
	}
	stateDirFlag(cmd, &f.stateDir)
	f.source.register(cmd)
	f.out.register(cmd)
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
	cmd.MarkFlagsMutuallyExclusive("score", "csv")
	cmd.MarkFlagsMutuallyExclusive("score", "machine")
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
	trace, zone, err := f.source.readOrOwn(cmd, args, f.stateDir)
	if err != nil {
		return err
	}
	at := time.Now().Truncate(time.Second)
	if f.at != "" {
		if at, err = table.ParseTime(f.at, zone); err != nil {
			return usagef("--at: %w", err)
		}
	} else if len(args) > 0 && len(trace) > 0 {
		at = trace.Extent().End
	}
	if trace = trace.Before(at); len(trace) == 0 {
		return fmt.Errorf("there is no presence before %s to forecast from", at.In(zone).Format(time.RFC3339))
	}
	if len(args) > 0 && f.source.zone.Location == nil {
		if zone, err = offsetsDuring(timeline.Span{Start: trace.Extent().Start, End: at}, zone); err != nil {
			return err
		}
	}
	if f.score {
		return f.printScore(cmd, trace, zone)
	}
	return f.printForecast(cmd, trace, at.In(zone))
}

// offsetsDuring returns the zone of a trace's own offsets, less the changes that
// only rows after the span would have shown.
func offsetsDuring(span timeline.Span, zone *time.Location) (*time.Location, error) {
	var firsts timeline.Spans
	for stretch := range timeline.Stretches(span, zone) {
		start := stretch.Time(stretch.From)
		firsts = append(firsts, timeline.Span{Start: start, End: start.Add(time.Second)})
	}
	var text bytes.Buffer
	if err := presence.WriteSpans(&text, map[string]timeline.Spans{"clock": firsts}, zone); err != nil {
		return nil, err
	}
	file, err := fileio.Read("-", &text, func(s fileio.Source) (presence.SpanFile, error) { return format.ReadSpans(s, nil) })
	if err != nil {
		return nil, err
	}
	return file.Zone()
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
	return f.printHours(cmd.OutOrStdout(), heat, at)
}

// noteHistory warns of a history that is short, or that ended long ago.
func noteHistory(cmd *cobra.Command, extent timeline.Span, at time.Time) {
	last := sayDate(extent.End.In(at.Location()))
	switch silent := at.Sub(extent.End); {
	case silent > week.Silence:
		note(cmd, "The last presence was on %s. The history is taken to end there, so this shows the habits of that time.", last)
	case silent > timeline.Week:
		note(cmd, "The last presence was on %s. The time since then counts as absence, except for its gaps.", last)
	}
	if known := at.Sub(extent.Start); known < week.WarmUp {
		note(cmd, "With only %s of history, this is a rough guess. Weekly habits take two weeks or more to show.", timeline.SayDuration(known))
	}
}

// sayDate words a time. A zone made from a trace's offsets has no name, and is
// shown as its offset.
func sayDate(t time.Time) string { return t.Format("Mon 2 Jan 2006 15:04 MST") }
