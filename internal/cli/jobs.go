package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format"
	"sublet/internal/format/joblog"
	"sublet/internal/format/loadlog"
	"sublet/internal/format/report"
	"sublet/internal/format/table"
	"sublet/internal/model/cpuload"
	"sublet/internal/study/loadforecast"
	"sublet/internal/study/predict"
)

func newJobs() *cobra.Command {
	return parent("jobs", "Predict, synthesise and simulate batch jobs",
		"  sublet jobs predict site.swf --predictions predictions.csv\n  sublet jobs simulate site.swf --desktops lab.csv --report lab.html",
		newJobsPredict(), newJobsLoadline(), newJobsLoad(), newJobsSynth(), newJobsSimulate())
}

func newJobsPredict() *cobra.Command {
	var (
		source inputFlags
		path   string
		marked bool
	)
	cmd := &cobra.Command{
		Use:   "predict LOG",
		Short: "Predict each job's run time from the jobs before it",
		Long: `predict walks through a log in the Standard Workload Format. It predicts each job's run
time, with a 90% interval, from what was known when the job was submitted, and
reports how close it came. Accuracy is the mean, over the jobs that ran, of the
lesser of prediction and run time over the greater.

To predict jobs that have yet to run, add them to the log with a run time of -1.`,
		Example: `  sublet jobs predict site.swf.gz
  sublet jobs predict site.swf.gz --predictions predictions.csv --mark-uncertain`,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case marked && path == "":
				return usagef("--mark-uncertain adds a column to the predictions; name their file with --predictions")
			case wantsJSON(cmd) && path == "-":
				return usagef("--json and --predictions - would both write to standard output; name a file")
			}
			if err := keepInputs(args, path); err != nil {
				return err
			}
			log, err := source.readJobs(cmd, args[0])
			if err != nil {
				return err
			}
			progress := report.NewProgress(cmd.ErrOrStderr(), "Predicting")
			predictions := predict.Log(log.Jobs, progress.Set)
			progress.Clear()
			write := func(w io.Writer) error { return joblog.WritePredictions(w, log.Jobs, predictions, marked) }
			if path == "-" {
				return write(cmd.OutOrStdout())
			}
			if err := writeIfNamed(path, write); err != nil {
				return err
			}
			return showReport(cmd, predict.Score(log.Jobs, predictions))
		},
	}
	source.register(cmd, format.JobLog)
	withJSON(cmd)
	cmd.Flags().StringVar(&path, "predictions", "", "write job,predicted_s,low_s,high_s for every job to this `file`; - prints them in place of the report")
	cmd.Flags().BoolVar(&marked, "mark-uncertain", false, "add the column uncertain, which is true for an application not seen before")
	return cmd
}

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
			result := loadforecast.NewReport(cpuload.Forecaster{Length: length, Zone: cmp.Or(zone.Location, time.UTC)}, series, start)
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
