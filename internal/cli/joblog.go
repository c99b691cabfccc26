package cli

import (
	"github.com/spf13/cobra"

	"sublet/internal/format"
	"sublet/internal/model/workload"
)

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
	log, err := readInput(cmd, path, j.options(), format.JobLog, (*format.Input).Jobs)
	if j.zone.Location != nil && !log.Start.IsZero() {
		log.Start = log.Start.In(j.zone.Location)
	}
	return log, err
}
