package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format/report"
	"sublet/internal/host/guest/oomd"
	"sublet/internal/host/workingset"
)

func newRestore() *cobra.Command {
	return withJSON(&cobra.Command{
		Use:   "restore FILE",
		Short: "Bring the pages of a snapshot back into memory",
		Long: `restore only reads. It returns when the pages are in memory, checks that they are, and
says what it could not bring back, such as a file that has since been deleted.`,
		Example: "  sublet restore desk.snapshot",
		RunE: func(cmd *cobra.Command, args []string) error {
			snapshot, err := workingset.Load(args[0])
			if err != nil {
				return err
			}
			progress := report.NewProgress(cmd.ErrOrStderr(), "Restoring "+report.Bytes(snapshot.Summary().ResidentBytes))
			done, err := workingset.Restore(cmd.Context(), snapshot, workingset.Options{Progress: progress.Set, Pause: new(oomd.Watch).MustPause})
			progress.Clear()
			if err != nil {
				return err
			}
			result := struct {
				workingset.Report
				Seconds float64 `json:"duration_s"`
			}{done, done.Duration.Seconds()}
			return show(cmd, result, func(w io.Writer) error {
				fmt.Fprintf(w, "%s of %s is in memory; %s had to be read back, in %v.\n", report.Bytes(done.RestoredBytes),
					report.Bytes(done.WantedBytes), report.Bytes(done.ReadBytes), done.Duration.Round(time.Millisecond))
				if done.UnknownBytes > 0 {
					fmt.Fprintf(w, "Another %s was read, in files of which the kernel does not tell you what is cached.\n", report.Bytes(done.UnknownBytes))
				}
				return describeSkips(w, "Not restored", done.Skipped)
			})
		},
	})
}
