package cli

import (
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/agent"
)

func newSession() *cobra.Command {
	var (
		socketDir string
		sense     senseFlags
	)
	cmd := &cobra.Command{
		Use:   "session",
		Short: "Report this desktop's idleness to the system agent",
		Long: `session runs in each desktop session of a machine that has "sublet agent --system".
It reports the time of the last input, and nothing else. While a desktop has no
working report, the machine is not lent.`,
		Example: "  sublet session",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := sense.check(); err != nil {
				return err
			}
			ctx, stop := untilInterrupted(cmd)
			defer stop()
			return agent.ReportSession(ctx, socketDir, sense.presence, printNotices(cmd.ErrOrStderr(), time.Local))
		},
	}
	socketDirFlag(cmd, &socketDir)
	sense.register(cmd)
	_ = cmd.Flags().MarkHidden("max-load")
	return cmd
}
