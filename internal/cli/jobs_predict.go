package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"sublet/internal/format"
	"sublet/internal/format/report"
	"sublet/internal/model/jobtime"
)

func newJobsPredict() *cobra.Command {
	var (
		source jobLogFlags
		out    output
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
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case marked && path == "":
				return usagef("--mark-uncertain adds a column to the predictions; name their file with --predictions")
			case out.json && path == "-":
				return usagef("--json and --predictions - would both write to standard output; name a file")
			}
			if err := keepInputs(args, path); err != nil {
				return err
			}
			log, err := source.read(cmd, args[0])
			if err != nil {
				return err
			}
			progress := report.NewProgress(cmd.ErrOrStderr(), "Predicting")
			predictions := jobtime.PredictLog(log.Jobs, func(done int) { progress.Set(int64(done), int64(len(log.Jobs))) })
			progress.Clear()
			write := func(w io.Writer) error { return format.WritePredictions(w, log.Jobs, predictions, marked) }
			if path == "-" {
				return write(cmd.OutOrStdout())
			}
			if err := writeIfNamed(path, write); err != nil {
				return err
			}
			result := newRunTimeReport(predictions, jobtime.ScoreLog(log.Jobs, predictions))
			return out.print(cmd, result, result.describe)
		},
	}
	source.register(cmd)
	out.register(cmd)
	cmd.Flags().StringVar(&path, "predictions", "", "write job,predicted_s,low_s,high_s for every job to this `file`; - prints them in place of the report")
	cmd.Flags().BoolVar(&marked, "mark-uncertain", false, "add the column uncertain, which is true for an application not seen before")
	return cmd
}

// runTimeReport has null for a figure that no job contributes to.
type runTimeReport struct {
	Jobs              int      `json:"jobs"`
	Ran               int      `json:"jobs_ran"`
	Accuracy          *float64 `json:"accuracy"`
	LastTwo           *float64 `json:"last_two_accuracy"`
	Capped            *float64 `json:"last_two_capped_accuracy"`
	WithRequest       int      `json:"jobs_ran_with_request"`
	Requested         *float64 `json:"requested_accuracy"`
	Coverage          *float64 `json:"coverage"`
	Below             *float64 `json:"below_interval"`
	Above             *float64 `json:"above_interval"`
	Uncertain         int      `json:"jobs_uncertain"`
	UncertainAccuracy *float64 `json:"uncertain_accuracy"`
}

func newRunTimeReport(predictions []jobtime.Prediction, s jobtime.Score) runTimeReport {
	r := runTimeReport{
		Jobs: len(predictions), Ran: s.Accuracy.Count, Accuracy: s.Accuracy.Value(),
		LastTwo: s.LastTwo.Value(), Capped: s.Capped.Value(), WithRequest: s.Requested.Count, Requested: s.Requested.Value(),
		Coverage: s.Held.Value(), Below: s.Below.Value(), Above: s.Above.Value(), UncertainAccuracy: s.Uncertain.Value(),
	}
	for _, p := range predictions {
		if p.Uncertain {
			r.Uncertain++
		}
	}
	return r
}

func (r runTimeReport) describe(w io.Writer) error {
	if r.Ran == 0 {
		_, err := fmt.Fprintf(w, "Predicted %s. None has a run time, so there was nothing to learn from or to compare with.\n", report.Count(r.Jobs, "job"))
		return err
	}
	table := report.Table{{"Prediction", "Accuracy", "Over"}}
	add := func(name string, accuracy *float64, jobs int) {
		table.Add(name, fmt.Sprintf("%.3f", *accuracy), report.Count(jobs, "job"))
	}
	add("sublet", r.Accuracy, r.Ran)
	add("mean of the user's last two jobs", r.LastTwo, r.Ran)
	if r.Requested != nil {
		add("the same, cut to the requested time", r.Capped, r.Ran)
		add("the requested time", r.Requested, r.WithRequest)
	}
	fmt.Fprintf(w, "Predicted %s, and compared the %s that ran.\n\n", report.Count(r.Jobs, "job"), report.Count(r.Ran, "job"))
	if err := table.Write(w); err != nil {
		return err
	}
	fmt.Fprintf(w, "\nThe 90%% intervals held %s of them; %s were shorter and %s longer.\n",
		report.Percent(*r.Coverage), report.Percent(*r.Below), report.Percent(*r.Above))
	uncertain := "Uncertain, because the application was new: " + report.Count(r.Uncertain, "job")
	if r.UncertainAccuracy != nil {
		uncertain += fmt.Sprintf(", with an accuracy of %.3f", *r.UncertainAccuracy)
	}
	_, err := fmt.Fprintln(w, uncertain+".")
	return err
}
