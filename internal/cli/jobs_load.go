package cli

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format/loadlog"
	"sublet/internal/format/report"
	"sublet/internal/format/table"
	"sublet/internal/model/cpuload"
	"sublet/internal/study/loadforecast"
)

func newJobsLoad() *cobra.Command {
	var (
		length      = time.Hour
		at, pattern string
		zone        zoneValue
	)
	cmd := &cobra.Command{
		Use:   "load LOAD.csv",
		Short: "Forecast each machine's load over a job's length",
		Long: `load forecasts the mean load during a job, from the time of day and the recent past. It
also walks through the file, and compares each method's error with that of the last sample.
LOAD.csv has the columns machine, time, and load or cpu_percent, as "probe cpu --csv" writes.`,
		Example: "  sublet jobs load cpu.csv.gz --for 4h\n  sublet jobs load cpu.csv --machine 'desk*' --at 2025-03-31T09:00:00Z --json",
		RunE: func(cmd *cobra.Command, args []string) error {
			if length == 0 {
				return usagef("--for: give the job's length, like 2h")
			}
			if _, err := path.Match(pattern, ""); err != nil {
				return usagef("--machine %q: %w", pattern, err)
			}
			start, err := table.ParseTime(at, zone.Location)
			if at != "" && err != nil {
				return usagef("--at %w", err)
			}
			series, err := readZoned(cmd, args[0], zone.Location, loadlog.ReadLoads)
			if err != nil {
				return err
			}
			names := slices.Sorted(maps.Keys(series))
			maps.DeleteFunc(series, func(name string, _ cpuload.Series) bool {
				matched, _ := path.Match(pattern, name)
				return pattern != "" && name != pattern && !matched
			})
			if len(series) == 0 {
				return fmt.Errorf("%s: no machine matches %q; there are %s", args[0], pattern, report.Some(names))
			}
			result := loadforecast.Forecaster{Length: length, Zone: cmp.Or(zone.Location, time.UTC)}.Report(series, start)
			if len(result.Machines) == 0 {
				return fmt.Errorf("%s: there is no sample until after %s; choose a later --at", args[0], at)
			}
			if len(result.Stale) > 0 {
				note(cmd, "The last sample of %s is more than a day before --at.", report.Some(result.Stale))
			}
			return showReport(cmd, result)
		},
	}
	durationFlag(cmd, &length, "for", "the job's length")
	cmd.Flags().StringVar(&at, "at", "", "the `time` when the job starts; nothing later is used (default: each machine's last sample)")
	cmd.Flags().StringVar(&pattern, "machine", "", "take only the machines whose names match this `pattern`, like 'desk*'")
	zone.register(cmd, "the time zone of the machines' habits, and of times with no offset (default: habits follow UTC)")
	return withJSON(cmd)
}
