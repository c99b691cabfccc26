package cli

import (
	"cmp"
	"io"

	"github.com/spf13/cobra"

	"sublet/internal/cli/settings"
	"sublet/internal/engine"
	"sublet/internal/engine/slurm"
)

type slurmFlags struct {
	node  string
	tools slurm.Tools
	relay slurm.RelayAccess
}

func (*slurmFlags) name() string { return "slurm" }

func (s *slurmFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	if cmd.Name() == s.name() {
		flags.StringVar(&s.node, "node", "", "the desktops, as a Slurm host `list` (default desk[01-50])")
		return
	}
	flags.StringVar(&s.node, "node", "", "this machine's `name` in slurm.conf (default: the node on this host)")
	flags.StringVar(&s.relay.URL, "slurm-relay", "", "ask the relay at this `URL`, and run no Slurm tool here")
	flags.StringVar(&s.relay.TokenFile, "slurm-token-file", "", "`file` with this node's token for the relay")
	flags.StringVar(&s.relay.CAFile, "slurm-relay-ca", "", "trust the relay by the certificate in this `file`, not the system's")
	settings.Mark(flags, "node", "slurm-relay", "slurm-token-file", "slurm-relay-ca")
	slurmToolsFlag(cmd, &s.tools)
}

func slurmToolsFlag(cmd *cobra.Command, tools *slurm.Tools) {
	cmd.Flags().StringVar((*string)(tools), "slurm-bin", "", "`folder` of scontrol, squeue and scancel (default: search PATH)")
	settings.Mark(cmd.Flags(), "slurm-bin")
}

func (s *slurmFlags) open(stateDir string) (engine.Engine, error) {
	if err := slurm.CheckName(s.node); err != nil && s.node != "" {
		return nil, usagef("--node: %w", err)
	}
	switch {
	case s.relay == slurm.RelayAccess{}:
		return slurm.Direct(s.tools, s.node, stateDir)
	case s.relay.URL == "" || s.relay.TokenFile == "":
		return nil, usagef("a relay needs both --slurm-relay and --slurm-token-file")
	}
	return slurm.Relayed(s.relay, s.node)
}

func (s *slurmFlags) setup(w io.Writer) error { return slurm.Setup(w, cmp.Or(s.node, "desk[01-50]")) }
