package cli

import (
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/agent"
	"sublet/internal/cli/settings"
)

func newAgent() *cobra.Command {
	var flags agentFlags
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
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if flags.Engine, err = openEngine(flags.EngineSettings, flags.StateDir); err != nil {
				return err
			}
			flags.EngineName = flags.EngineSettings.Engine
			options, err := flags.options(cmd)
			if err != nil {
				return err
			}
			ctx, controls := agent.WithSignals(cmd.Context())
			options.Controls = controls
			return agent.Serve(ctx, options)
		},
	}
	flags.register(cmd)
	engineFlags(cmd, &flags.EngineSettings)
	flags.EvictAfter, flags.RestoreAfter = 30*time.Minute, time.Minute
	durationFlag(cmd, &flags.EvictAfter, "evict-after", "engines: send a job elsewhere once it has been frozen this long")
	durationFlag(cmd, &flags.RestoreAfter, "restore-after", "engines: restore once a lease has had no job for this long")
	settings.Mark(cmd.Flags(), "evict-after", "restore-after")
	return cmd
}
