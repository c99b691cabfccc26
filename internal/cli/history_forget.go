package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"sublet/internal/agent"
	"sublet/internal/agent/store"
	"sublet/internal/agent/uplink"
	"sublet/internal/host/dirs"
	"sublet/internal/hubapi"
)

type forgotten struct {
	// Here is false if the folder had no history.
	Here bool `json:"erased_here"`
	// Hub is the one that erased its copy, if the machine has joined one.
	Hub string `json:"erased_at_hub,omitempty"`
	// Unclaimed is the folder of an older history that was erased too.
	Unclaimed string `json:"erased_unclaimed,omitempty"`
	// Others are the folders of other machines under the same home, which are left.
	Others []string `json:"other_machines,omitempty"`
}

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
			result := forgotten{Here: store.Exists(stateDir)}
			mark, err := agent.Forget(stateDir)
			if err != nil {
				return err
			}
			if result.Unclaimed, err = agent.ForgetUnclaimed(stateDir); err != nil {
				return err
			}
			result.Others = otherHistories(stateDir, result.Unclaimed)
			if result.Hub, err = uplink.Forget(cmd.Context(), stateDir, mark, options); err != nil && !errors.Is(err, uplink.ErrNoHub) {
				return notForgottenAtHub(err)
			}
			return out.print(cmd, result, func(w io.Writer) error { return result.write(w, stateDir) })
		},
	}
	stateDirFlag(cmd, &stateDir)
	hub.hubFlags.register(cmd)
	out.register(cmd)
	cmd.Flags().BoolVarP(&sure, "yes", "y", false, "do not ask first")
	return cmd
}

// otherHistories lists the histories that stay beside this machine's default folder.
func otherHistories(own, erased string) []string {
	if own != dirs.DefaultStateDir() {
		return nil
	}
	return slices.DeleteFunc(dirs.StateDirs(dirs.StateHome()), func(dir string) bool {
		return dir == own || dir == erased || !store.Exists(dir)
	})
}

// notForgottenAtHub says what will erase the hub's copy. With a token that the hub
// refuses, nothing on this machine will.
func notForgottenAtHub(err error) error {
	if hubapi.StatusOf(err) == http.StatusUnauthorized {
		return errors.New("the history is erased here, but not at the hub, which does not accept this machine's token; its administrator can erase it there with `sublet hub remove`")
	}
	return fmt.Errorf("the history is erased here, but not yet at the hub: %w; the agent's next report erases it there, and so does this command", err)
}

func (f forgotten) write(w io.Writer, stateDir string) error {
	text := stateDir + " holds no history.\n"
	if f.Here {
		text = "Erased the history in " + stateDir + ".\n"
	}
	if f.Hub != "" {
		text += "Erased its copy at " + f.Hub + ".\n"
	}
	if f.Unclaimed != "" {
		text += "Erased the older history in " + f.Unclaimed + ".\n"
	}
	if len(f.Others) > 0 {
		text += "Other machines have their own, in " + some(f.Others) + ". Run this on each, or give --state-dir for one that is gone.\n"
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
