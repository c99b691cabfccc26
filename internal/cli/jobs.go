package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"sublet/internal/format"
	"sublet/internal/model/workload"
)

func newJobs() *cobra.Command {
	cmd := parent("jobs", "Predict, synthesise and simulate batch jobs",
		newJobsPredict(), newJobsLoadline(), newJobsLoad(), newJobsSynth(), newJobsSimulate())
	cmd.Example = "  sublet jobs predict site.swf --predictions predictions.csv\n  sublet jobs simulate site.swf --desktops lab.csv --report lab.html"
	return cmd
}

// jobLogFlags say how a job log is read. Every command that takes a job log
// takes it through them.
type jobLogFlags struct {
	inputFlags
}

func (j *jobLogFlags) register(cmd *cobra.Command) {
	j.inputFlags.register(cmd, format.JobLog, "the site's time zone, and that of times with no offset (default: the one that the log names, or UTC)")
}

// read returns the log at path, or on standard input for "-". It has at least
// one job.
func (j *jobLogFlags) read(cmd *cobra.Command, path string) (workload.Log, error) {
	log, err := readInput(cmd, path, j.options(), format.JobLog, (*format.File).Jobs)
	if j.zone.Location != nil && !log.Start.IsZero() {
		log.Start = log.Start.In(j.zone.Location)
	}
	return log, err
}

// printReport writes a study's report as JSON, or in its own words.
func (o output) printReport(cmd *cobra.Command, result fmt.Stringer) error {
	return o.print(cmd, result, func(w io.Writer) error {
		_, err := io.WriteString(w, result.String())
		return err
	})
}

// within reports whether x is a number from low to high.
func within(x, low, high float64) bool { return low <= x && x <= high }
