package cli

import (
	"io"

	"github.com/spf13/cobra"

	"sublet/internal/format"
	"sublet/internal/format/joblog"
	"sublet/internal/format/report"
	"sublet/internal/study/predict"
)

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
	cmd.Flags().StringVar(&path, "predictions", "", "write job,predicted_s,low_s,high_s for every job to this `file`; - prints them in place of the report")
	cmd.Flags().BoolVar(&marked, "mark-uncertain", false, "add the column uncertain, which is true for an application not seen before")
	return withJSON(cmd)
}
