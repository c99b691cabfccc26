package cli

import (
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sublet/internal/cli/settings"
	"sublet/internal/engine"
)

// engineKind is the command line's side of one batch system.
type engineKind interface {
	name() string
	// register adds the engine's own flags to agent, doctor or setup.
	register(cmd *cobra.Command)
	// open checks the flags. It does not need the batch system to be up.
	open(stateDir string) (engine.Engine, error)
	// setup prints the configuration that the batch system needs.
	setup(w io.Writer) error
}

func engineKinds() []engineKind {
	return []engineKind{&slurmFlags{}, &htcondorFlags{}, &boincFlags{}, &hooksFlags{}}
}

// engineFlags choose and configure an engine.
type engineFlags struct {
	chosen string
	kinds  []engineKind
}

func (e *engineFlags) register(cmd *cobra.Command) {
	e.kinds = engineKinds()
	for _, kind := range e.kinds {
		kind.register(cmd)
	}
	cmd.Flags().StringVar(&e.chosen, "engine", "", "`name` of the batch system to lend to: "+e.names())
	settings.Mark(cmd.Flags(), "engine")
}

func (e *engineFlags) names() string {
	var names []string
	for _, kind := range e.kinds {
		names = append(names, kind.name())
	}
	return strings.Join(names, ", ")
}

// open returns nil if no engine was chosen.
func (e *engineFlags) open(stateDir string) (engine.Engine, error) {
	if e.chosen == "" {
		return nil, nil
	}
	i := slices.IndexFunc(e.kinds, func(kind engineKind) bool { return kind.name() == e.chosen })
	if i < 0 {
		return nil, usagef("--engine: there is no engine %q; choose from %s", e.chosen, e.names())
	}
	return e.kinds[i].open(stateDir)
}

func newSetup() *cobra.Command {
	cmd := parent("setup", "Print the configuration that a batch system needs")
	cmd.Example = "  sublet setup htcondor > /etc/condor/config.d/90-sublet.conf"
	for _, kind := range engineKinds() {
		child := &cobra.Command{
			Use: kind.name(), Short: "Print what --engine " + kind.name() + " needs", Args: cobra.NoArgs,
			Example: "  sublet setup " + kind.name(),
			RunE:    func(cmd *cobra.Command, _ []string) error { return kind.setup(cmd.OutOrStdout()) },
		}
		kind.register(child)
		cmd.AddCommand(child)
	}
	return cmd
}
