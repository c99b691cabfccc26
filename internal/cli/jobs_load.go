package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format"
	"sublet/internal/format/report"
	"sublet/internal/model/loadline"
	"sublet/internal/model/timeline"
)

type machineLoad struct {
	Machine   string    `json:"machine"`
	Start     time.Time `json:"start"`
	Forecast  float64   `json:"forecast"`
	TimeOfDay float64   `json:"time_of_day"`
	Last      float64   `json:"last_sample"`
	LastAt    time.Time `json:"last_sample_at"`
	Days      int       `json:"earlier_days"`
}

type loadMethodError struct {
	Method string  `json:"method"`
	Mean   float64 `json:"mean_error"`
	RMS    float64 `json:"rms_error"`
}

// loadReport has its loads and errors in the file's own unit.
type loadReport struct {
	Length timeline.Seconds `json:"for_s"`
	// Machines has the least loaded first.
	Machines []machineLoad `json:"machines"`
	// Trials counts past forecasts, and WithDays those that had an earlier day.
	Trials   int               `json:"trials"`
	WithDays int               `json:"trials_with_earlier_days"`
	Errors   []loadMethodError `json:"errors"`
}

func newJobsLoad() *cobra.Command {
	var (
		length      = time.Hour
		at, pattern string
		zone        zoneValue
		out         output
	)
	cmd := &cobra.Command{
		Use:   "load LOAD.csv",
		Short: "Forecast each machine's load over a job's length",
		Long: `load forecasts the mean load during a job, from the time of day and the recent past. It
also walks through the file, and compares each method's error with that of the last sample.
LOAD.csv has the columns machine, time, and load or cpu_percent, as "probe cpu --csv" writes.`,
		Example: "  sublet jobs load cpu.csv.gz --for 4h\n  sublet jobs load cpu.csv --machine 'desk*' --at 2025-03-31T09:00:00Z --json",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if length == 0 {
				return usagef("--for: give the job's length, like 2h")
			}
			if _, err := path.Match(pattern, ""); err != nil {
				return usagef("--machine %q: %w", pattern, err)
			}
			start, err := format.ParseTime(at, zone.Location)
			if at != "" && err != nil {
				return usagef("--at %w", err)
			}
			series, err := format.Read(args[0], cmd.InOrStdin(), func(source format.Source) (map[string]loadline.Series, error) {
				return format.ReadLoads(source, zone.Location)
			})
			if err != nil {
				return err
			}
			names := slices.Sorted(maps.Keys(series))
			maps.DeleteFunc(series, func(name string, _ loadline.Series) bool {
				matched, _ := path.Match(pattern, name)
				return pattern != "" && name != pattern && !matched
			})
			if len(series) == 0 {
				return fmt.Errorf("%s: no machine matches %q; there are %s", args[0], pattern, some(names))
			}
			result := forecastLoads(series, loadline.Forecaster{Length: length, Zone: cmp.Or(zone.Location, time.UTC)}, start)
			if len(result.Machines) == 0 {
				return fmt.Errorf("%s: there is no sample until after %s; choose a later --at", args[0], at)
			}
			if stale := result.stale(); len(stale) > 0 {
				note(cmd, "The last sample of %s is more than a day before --at.", some(stale))
			}
			return out.print(cmd, result, result.describe)
		},
	}
	durationFlag(cmd, &length, "for", "the job's length")
	cmd.Flags().StringVar(&at, "at", "", "the `time` when the job starts; nothing later is used (default: each machine's last sample)")
	cmd.Flags().StringVar(&pattern, "machine", "", "take only the machines whose names match this `pattern`, like 'desk*'")
	zone.register(cmd, "the time zone of the machines' habits, and of times with no offset (default: habits follow UTC)")
	out.register(cmd)
	return cmd
}

// forecastLoads forecasts from each machine's last sample if at is zero.
func forecastLoads(machines map[string]loadline.Series, forecaster loadline.Forecaster, at time.Time) loadReport {
	result := loadReport{Length: timeline.Seconds(forecaster.Length), Errors: []loadMethodError{}}
	var total loadline.Errors
	for _, name := range slices.Sorted(maps.Keys(machines)) {
		last, _ := machines[name].Last()
		start := cmp.Or(at, last.Time)
		forecast, known := forecaster.At(machines[name], start)
		if !known {
			continue
		}
		past := machines[name].Until(start)
		last, _ = past.Last()
		result.Machines = append(result.Machines, machineLoad{
			name, start.In(forecaster.Zone), forecast.Load[loadline.Blend],
			forecast.Load[loadline.TimeOfDay], last.Load, last.Time.In(forecaster.Zone), forecast.Days,
		})
		for _, trial := range forecaster.Walk(past) {
			total.Add(trial)
			result.WithDays += min(1, trial.Days)
		}
	}
	slices.SortStableFunc(result.Machines, func(a, b machineLoad) int { return cmp.Compare(a.Forecast, b.Forecast) })
	if result.Trials = total.Trials; result.Trials > 0 {
		for method := range loadline.Methods {
			mean, rms := total.Of(method)
			result.Errors = append(result.Errors, loadMethodError{method.String(), mean, rms})
		}
	}
	return result
}

func (r loadReport) stale() (names []string) {
	for _, m := range r.Machines {
		if m.Start.Sub(m.LastAt) > timeline.Day {
			names = append(names, m.Machine)
		}
	}
	return names
}

func (r loadReport) describe(w io.Writer) error {
	const mostShown = 10
	figure := func(load float64) string { return fmt.Sprintf("%.2f", load) }
	fmt.Fprintf(w, "Mean load over the next %s, least loaded first:\n", r.Length)
	machines := report.Table{{"Machine", "From", "Forecast", "Time of day", "Last sample", "Earlier days"}}
	for _, m := range r.Machines[:min(mostShown, len(r.Machines))] {
		machines.Add(m.Machine, m.Start.Format("2006-01-02 15:04 MST"), figure(m.Forecast), figure(m.TimeOfDay), figure(m.Last), strconv.Itoa(m.Days))
	}
	if err := machines.Write(w); err != nil {
		return err
	}
	if more := len(r.Machines) - mostShown; more > 0 {
		fmt.Fprintf(w, "and %d more, which --json lists.\n", more)
	}
	if r.Trials == 0 {
		_, err := fmt.Fprintln(w, "\nNo past job of this length has a sample before it and during it, so the methods cannot be compared.")
		return err
	}
	fmt.Fprintf(w, "\nErrors in %s, of which %s had an earlier day to go by:\n",
		report.Count(r.Trials, "past forecast"), report.Percent(float64(r.WithDays)/float64(r.Trials)))
	methods := report.Table{{"Method", "Mean error", "RMS error", "Against the last sample"}}
	last := r.Errors[loadline.LastSample]
	for _, e := range r.Errors {
		change := ""
		if last.Mean > 0 && e != last {
			change = fmt.Sprintf("%+.1f%%", 100*(e.Mean/last.Mean-1))
		}
		methods.Add(strings.ReplaceAll(e.Method, "_", " "), figure(e.Mean), figure(e.RMS), change)
	}
	return methods.Write(w)
}
