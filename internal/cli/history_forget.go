package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"sublet/internal/agent"
	"sublet/internal/host/dirs"
)

func newHistoryForget() *cobra.Command {
	var (
		stateDir string
		hub      uplinkFlags
		sure     bool
		out      output
	)
	cmd := &cobra.Command{
		Use:   "forget",
		Short: "Erase this machine's history, here and at its hub",
		Long: `forget erases when you were here, when the machine was lent, all that was learned
from that, and the snapshot, which names your files. If the machine has joined a hub, the
hub erases its copy too. It cannot be undone; "sublet history export" makes a copy
first.`,
		Example: "  sublet history forget",
		Args:    cobra.NoArgs,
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
			return out.print(cmd, erased, func(w io.Writer) error { return describeErased(w, erased, stateDir) })
		},
	}
	stateDirFlag(cmd, &stateDir)
	hub.hubFlags.register(cmd)
	out.register(cmd)
	cmd.Flags().BoolVarP(&sure, "yes", "y", false, "do not ask first")
	return cmd
}

func describeErased(w io.Writer, erased agent.Erased, stateDir string) error {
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
		text += "Other machines have their own, in " + some(erased.Others) + ". Run this on each, or give --state-dir for one that is gone.\n"
	}
	_, err := io.WriteString(w, text)
	return err
}

// confirmed asks a person at a terminal. A script has said what it wants already.
func confirmed(cmd *cobra.Command, question string) bool {
	answer, asked := ask(cmd, question+" [y/N] ")
	return !asked || strings.HasPrefix(strings.ToLower(answer), "y")
}

// ask returns one word from a person at a terminal, if there is one.
func ask(cmd *cobra.Command, question string) (answer string, asked bool) {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return "", false
	}
	fmt.Fprint(cmd.ErrOrStderr(), question)
	_, _ = fmt.Scanln(&answer)
	return answer, true
}
