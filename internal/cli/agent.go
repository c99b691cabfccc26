package cli

import (
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/agent"
	"sublet/internal/cli/settings"
)

func newAgent() *cobra.Command {
	var (
		flags    agentFlags
		engines  engineFlags
		asKeeper bool
	)
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Learn your habits as a service, and lend to a batch system",
		Long: `agent is the loop of "sublet run" with no command of its own. It records when you
are here, and counts the time that it would have lent. It stands aside while a
"sublet run" uses the same state folder, and adopts a guest that one left frozen.

With --engine, it lends the machine to that batch system. "sublet setup" prints what
the batch system needs, and "sublet doctor --engine" checks it.

With --hub, it reports to a fleet's hub, and works on while that is down.`,
		Example: "  sublet agent\n  sublet agent --engine slurm --node desk7\n  sublet agent --hub https://hub.example.edu:8750 --token-file lab.token",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var err error
			if flags.Engine, err = engines.open(flags.StateDir); err != nil {
				return err
			}
			if asKeeper {
				return flags.RunKeeper(flags.StateDir, agent.CatchSignals())
			}
			flags.EngineName, flags.Keeper = engines.chosen, slices.Concat([]string{"/proc/self/exe"}, os.Args[1:], []string{"--as-keeper"})
			flags.Note = engines.note(cmd)
			return flags.serve(cmd)
		},
	}
	flags.register(cmd)
	engines.register(cmd)
	flags.EvictAfter, flags.RestoreAfter = 30*time.Minute, time.Minute
	durationFlag(cmd, &flags.EvictAfter, "evict-after", "engines: send a job elsewhere once it has been frozen this long")
	durationFlag(cmd, &flags.RestoreAfter, "restore-after", "engines: restore once a lease has had no job for this long")
	settings.Mark(cmd.Flags(), "evict-after", "restore-after")
	cmd.Flags().BoolVar(&asKeeper, "as-keeper", false, "")
	_ = cmd.Flags().MarkHidden("as-keeper")
	return cmd
}
