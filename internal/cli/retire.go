package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sublet/internal/agent/retire"
	"sublet/internal/engine"
	"sublet/internal/format/report"
)

func newRetire() *cobra.Command {
	var (
		stateDir         string
		everyone, closed bool
		engines          engineFlags
		out              output
	)
	cmd := &cobra.Command{
		Use:   "retire",
		Short: "Stop lending for good, and undo what sublet has left frozen or closed",
		Long: `A stopped agent leaves its guest frozen and its batch system closed, for the next.
retire is for when none will come. It stops the agent, and ends the guest of a
"sublet run" with SIGTERM. It thaws a batch system's jobs, and lets it use this machine
as if sublet had never been here, also while the owner is present. What an administrator
has drained, reserved or suspended stays so.

With --keep-closed, which is what removing the package runs, the batch system's jobs are
sent elsewhere, and it gets no more use of the machine.

The state folder says which engine was used, and how. --engine and its flags overrule
that, as when the folder was lost. The history is kept.`,
		Example: "  sublet retire\n  sudo sublet retire --everyone --keep-closed",
		Args:    cobra.NoArgs,
		// A broken configuration must not leave a removed package's guests frozen.
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if everyone && os.Geteuid() != 0 {
				return usagef("--everyone needs root; leave it out to retire your own agent")
			}
			if err := applySettings(cmd); err != nil && !everyone {
				return exitError{1, err}
			} else if err != nil {
				note(cmd, "Going on without some settings: %v", err)
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			asked := engines.note(cmd)
			if asked.Typed = cmd.Flags().Changed("engine"); asked.Typed {
				if _, err := engines.open(stateDir); err != nil {
					return err
				}
			}
			result, err := retireFolders(cmd, stateDir, everyone, closed, asked)
			if err := errors.Join(err, out.print(cmd, result, result.write), result.failure()); err != nil {
				return exitError{1, err}
			}
			return nil
		},
	}
	stateDirFlag(cmd, &stateDir)
	cmd.Flags().BoolVar(&everyone, "everyone", false, "also retire every other agent and guest of this program file, each as its user; needs root")
	cmd.Flags().BoolVar(&closed, "keep-closed", false, "evict a batch system's jobs, and leave the machine closed to it")
	engines.register(cmd)
	out.register(cmd)
	return cmd
}

type retired struct {
	Folders []retire.Outcome `json:"folders"`
}

func retireFolders(cmd *cobra.Command, dir string, everyone, closed bool, asked retire.Note) (result retired, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return result, err
	}
	leave, flags := retire.Open, []string{"retire", "--json", "--config", os.DevNull}
	if closed {
		leave, flags = retire.Closed, append(flags, "--keep-closed")
	}
	if everyone {
		result.Folders, err = retire.Others(cmd.Context(), dir, func(other string) []string {
			return append(slices.Clone(flags), "--state-dir", other)
		})
	}
	own := retire.Folder(cmd.Context(), dir, leave, asked, func(n retire.Note) (engine.Engine, error) { return openNoted(n, dir) })
	result.Folders = append(result.Folders, own)
	return result, err
}

func (r retired) write(w io.Writer) error {
	var text strings.Builder
	for _, folder := range r.Folders {
		if len(folder.Undone) == 0 && folder.Error == "" {
			folder.Undone = []string{"There was nothing to undo."}
		}
		for _, sentence := range folder.Undone {
			fmt.Fprintln(&text, report.Plain(folder.StateDir+": "+sentence))
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func (r retired) failure() (err error) {
	for _, folder := range r.Folders {
		if folder.Error != "" {
			err = errors.Join(err, errors.New(report.Plain(folder.StateDir+": "+folder.Error)))
		}
	}
	return err
}

// blankEngineFlags returns the engines' flags alone, at their defaults.
func blankEngineFlags() (*engineFlags, *pflag.FlagSet) {
	engines, holder := &engineFlags{}, &cobra.Command{}
	engines.register(holder)
	return engines, holder.Flags()
}

// note records the engine's settings, wherever the command had them from.
func (e *engineFlags) note(cmd *cobra.Command) retire.Note {
	settings := map[string][]string{}
	_, blank := blankEngineFlags()
	blank.VisitAll(func(flag *pflag.Flag) {
		value := cmd.Flags().Lookup(flag.Name).Value
		if list, isList := value.(pflag.SliceValue); isList && len(list.GetSlice()) > 0 {
			settings[flag.Name] = slices.Clone(list.GetSlice())
		} else if !isList && value.String() != flag.DefValue {
			settings[flag.Name] = []string{value.String()}
		}
	})
	return retire.NewNote(e.chosen, settings)
}

func openNoted(n retire.Note, stateDir string) (engine.Engine, error) {
	engines, flags := blankEngineFlags()
	for name, values := range n.Settings {
		for _, value := range values {
			if err := flags.Set(name, value); err != nil {
				return nil, err
			}
		}
	}
	if engines.chosen == "" {
		return nil, errors.New("its note in the state folder names no engine")
	}
	return engines.open(stateDir)
}
