package cli

import (
	"errors"
	"log"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/cli/settings"
	"sublet/internal/engine"
	"sublet/internal/engine/slurm"
	"sublet/internal/format/report"
	"sublet/internal/host/https"
)

// minSilence leaves room for a renewal that is a little late.
const minSilence = engine.RenewEvery + 5*time.Second

func newRelay() *cobra.Command {
	network := https.Endpoint{Flags: https.Flags{Address: "relay-listen", CertFile: "relay-cert", KeyFile: "relay-key", BehindProxy: "relay-behind-proxy"}}
	relay := &slurm.Relay{Silence: 40 * time.Second}
	cmd := &cobra.Command{
		Use:   "relay",
		Short: "Open and close Slurm nodes for their agents, beside the controller",
		Long: `relay holds the Slurm administrator rights, so that agents need none. It changes only
the nodes listed with "relay add", each at the request of the agent with that node's token.
It closes a node whose agent falls silent. Run it as SlurmUser.`,
		Example: "  sublet relay add desk01 desk02 --tokens tokens\n  sublet relay --relay-listen :6830 --relay-cert relay.crt --relay-key relay.key",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if relay.Silence < minSilence {
				return usagef("--relay-silence: give at least %v, because agents renew every %v", minSilence, engine.RenewEvery)
			}
			nodes, err := relay.Registry.Nodes()
			if err != nil {
				return err
			}
			if err := network.Check(); err != nil {
				return usageError{err}
			}
			listener, err := https.Listen(network)
			if err != nil {
				return err
			}
			relay.Log = log.New(cmd.ErrOrStderr(), "", log.LstdFlags)
			relay.Log.Printf("listening on %s; nodes listed in %s: %d", listener.Addr(), relay.Registry.StateDir, len(nodes))
			ctx, stop := untilInterrupted(cmd)
			defer stop()
			return relay.Serve(ctx, listener)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&network.Address, "relay-listen", "127.0.0.1:6830", "listen on this `address`")
	flags.StringVar(&network.CertFile, "relay-cert", "", "`file` with the TLS certificate, in PEM")
	flags.StringVar(&network.KeyFile, "relay-key", "", "`file` with the TLS key, in PEM")
	flags.BoolVar(&network.BehindProxy, "relay-behind-proxy", false, "allow plain HTTP off loopback, because a proxy provides TLS")
	registryFlag(cmd, &relay.Registry)
	slurmToolsFlag(cmd, &relay.Tools)
	durationFlag(cmd, &relay.Silence, "relay-silence", "close a node whose agent has not been heard for this long")
	settings.Mark(flags, "relay-listen", "relay-cert", "relay-key", "relay-behind-proxy", "relay-silence")
	cmd.AddCommand(newRelayAdd(), newRelayRemove(), newRelayList())
	return cmd
}

func registryFlag(cmd *cobra.Command, registry *slurm.Registry) {
	stateDirFlag(cmd, &registry.StateDir)
	cmd.Flags().Lookup("state-dir").Usage = "the `folder` that holds the relay's list of nodes"
}

func newRelayAdd() *cobra.Command {
	var (
		registry slurm.Registry
		folder   string
	)
	cmd := &cobra.Command{
		Use:   "add NODE...",
		Short: "List nodes, and make a token for each",
		Long: `add prints each node's token, or writes it to NODE.token in a folder. The relay keeps only
a hash, so a token cannot be shown again. Adding a node again ends its earlier token.`,
		Example: "  sublet relay add --tokens tokens $(scontrol show hostnames 'desk[01-50]')",
		Args:    nodeArgs,
		RunE: func(cmd *cobra.Command, nodes []string) error {
			for _, node := range nodes {
				err := registry.Add(node, func(token string) error {
					if folder == "" {
						return printf(cmd, "%s\n", token)
					}
					return slurm.WriteToken(folder, node, token)
				})
				if err != nil {
					return err
				}
			}
			note(cmd, "Nodes added to %s: %d. Give each its own token, for --slurm-token-file.", registry.StateDir, len(nodes))
			return nil
		},
	}
	registryFlag(cmd, &registry)
	cmd.Flags().StringVar(&folder, "tokens", "", "write the tokens to files in this `folder`")
	return cmd
}

func nodeArgs(cmd *cobra.Command, nodes []string) error {
	for _, node := range nodes {
		if err := slurm.CheckName(node); err != nil {
			return err
		}
	}
	return cobra.MinimumNArgs(1)(cmd, nodes)
}

func newRelayRemove() *cobra.Command {
	var (
		registry slurm.Registry
		tools    slurm.Tools
	)
	cmd := &cobra.Command{
		Use: "remove NODE...", Short: "End the tokens of nodes, and leave them closed",
		Example: "  sublet relay remove desk07", Args: nodeArgs,
		RunE: func(cmd *cobra.Command, nodes []string) error {
			var failures []error
			for _, node := range nodes {
				failures = append(failures, registry.Remove(cmd.Context(), tools, node))
			}
			return errors.Join(failures...)
		},
	}
	registryFlag(cmd, &registry)
	slurmToolsFlag(cmd, &tools)
	return cmd
}

func newRelayList() *cobra.Command {
	var registry slurm.Registry
	cmd := &cobra.Command{
		Use: "list", Short: "Print the nodes that the relay may change", Example: "  sublet relay list",
		RunE: func(cmd *cobra.Command, _ []string) error {
			nodes, err := registry.Nodes()
			if err != nil {
				return err
			}
			var table report.Table
			for _, node := range nodes {
				table.Add(node)
			}
			return show(cmd, map[string][]string{"nodes": nodes}, table.Write)
		},
	}
	registryFlag(cmd, &registry)
	return withJSON(cmd)
}
