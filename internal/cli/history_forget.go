package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"sublet/internal/agent"
	"sublet/internal/format/report"
	"sublet/internal/host/dirs"
)

func newHistoryForget() *cobra.Command {
	var (
		stateDir string
		hub      uplinkFlags
		sure     bool
	)
	cmd := &cobra.Command{
		Use:   "forget",
		Short: "Erase this machine's history, here and at its hub",
		Long: `forget erases when you were here, when the machine was lent, all that was learned
from that, and the snapshot, which names your files. If the machine has joined a hub, the
hub erases its copy too. It cannot be undone; "sublet history export" makes a copy
first.`,
		Example: "  sublet history forget",
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := hub.resolve(cmd)
			if err != nil {
				return err
			}
			folders := stateDir
			if home, found := dirs.UnclaimedStateHome(stateDir); found {
				folders += " and in " + home
			}
			if !sure && !confirmed(cmd, "Erase the history in "+folders+" for good?") {
				return errors.New("nothing was erased")
			}
			erased, err := agent.Forget(cmd.Context(), stateDir, options)
			if err != nil {
				return err
			}
			return showText(cmd, erased, sayErased(erased, stateDir))
		},
	}
	stateDirFlag(cmd, &stateDir)
	hub.hubFlags.register(cmd)
	cmd.Flags().BoolVarP(&sure, "yes", "y", false, "do not ask first")
	return withJSON(cmd)
}

func sayErased(erased agent.Erased, stateDir string) string {
	text := stateDir + " holds no history.\n"
	if erased.Here {
		text = "Erased the history in " + stateDir + ".\n"
	}
	if erased.Hub != "" {
		text += "Erased its copy at " + erased.Hub + ".\n"
	}
	if erased.Unclaimed != "" {
		text += "Erased the older history in " + erased.Unclaimed + ".\n"
	}
	if len(erased.Others) > 0 {
		text += "Other machines have their own, in " + report.Some(erased.Others) + ". Run this on each, or give --state-dir for one that is gone.\n"
	}
	return text
}
