package cli

import (
	"github.com/spf13/cobra"
)

func newJobs() *cobra.Command {
	return parent("jobs", "Predict, synthesise and simulate batch jobs",
		"  sublet jobs predict site.swf --predictions predictions.csv\n  sublet jobs simulate site.swf --desktops lab.csv --report lab.html",
		newJobsPredict(), newJobsLoadline(), newJobsLoad(), newJobsSynth(), newJobsSimulate())
}
