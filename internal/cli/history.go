package cli

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/agent"
	"sublet/internal/format/presence"
	"sublet/internal/format/report"
	"sublet/internal/format/table"
	"sublet/internal/host/dirs"
	"sublet/internal/model/timeline"
)

func newHistory() *cobra.Command {
	return parent("history", "Import, export or erase the record of when you were here",
		"  sublet history export > mine.csv",
		newHistoryImport(), newHistoryExport(), newHistoryForget())
}

type imported struct {
	Machine   string    `json:"machine"`
	Presences int       `json:"presences"`
	Gaps      int       `json:"gaps"`
	Start     time.Time `json:"start"`
	End       time.Time `json:"end"`
}

func newHistoryImport() *cobra.Command {
	var (
		stateDir, name string
		source         traceFlags
	)
	cmd := &cobra.Command{
		Use:   "import TRACE",
		Short: "Add a trace to this machine's history",
		Long: `import adds one machine's presences from a trace: CSV with the columns machine, start
and end. Nothing recorded is removed, and importing twice is the same as once.`,
		Example: "  sublet history import mine.csv --gaps mine.gaps.csv\n  sublet history import lab.csv.gz --machine desk7",
		RunE: func(cmd *cobra.Command, args []string) error {
			trace, file, err := source.read(cmd, args[0])
			if err != nil {
				return err
			}
			machine, err := pickMachine(trace, name)
			if err != nil {
				return fmt.Errorf("%s: %w", file.Name, err)
			}
			extent, zone := timeline.Extent(machine.Presences), source.zone.orLocal()
			if err := presence.CheckNotAhead(machine, time.Now(), zone); err != nil {
				return fmt.Errorf("%s: %w", file.Name, err)
			}
			if err := agent.Import(stateDir, machine); err != nil {
				return err
			}
			result := imported{machine.Name, len(machine.Presences), len(machine.Gaps), extent.Start.In(zone), extent.End.In(zone)}
			return showText(cmd, result, fmt.Sprintf("Imported %s and %s of %s, from %s to %s.\n", report.Count(result.Presences, "presence"),
				report.Count(result.Gaps, "gap"), result.Machine, result.Start.Format(time.DateOnly), result.End.Format(time.DateOnly)))
		},
	}
	stateDirFlag(cmd, &stateDir)
	source.register(cmd)
	withJSON(cmd)
	cmd.Flags().StringVar(&name, "machine", "", "the `name` of the machine to take, if the trace has several")
	return cmd
}

func newHistoryExport() *cobra.Command {
	var (
		stateDir, name string
		gaps           gapsFile
		zone           zoneValue
	)
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Print this machine's history as a trace",
		Example: "  sublet history export --gaps mine.gaps.csv > mine.csv",
		RunE: func(cmd *cobra.Command, _ []string) error {
			name = cmp.Or(name, hostName())
			if err := table.CheckName(name); err != nil {
				return usagef("--machine: %w", err)
			}
			if err := checkFiles([]string{historyFile(stateDir)}, gaps.path); err != nil {
				return err
			}
			own, err := agent.History(stateDir)
			if err == nil {
				err = gaps.write(cmd, stateDir, timeline.Trace{{Name: name, Gaps: own.Gaps}}, zone.orLocal())
			}
			if err != nil {
				return err
			}
			if gaps.path == "" && len(own.Gaps) > 0 {
				note(cmd, "The history has %s, which this trace alone would show as absence. Add --gaps FILE.", report.Count(len(own.Gaps), "gap"))
			}
			return presence.WriteSpans(cmd.OutOrStdout(), map[string]timeline.Spans{name: own.Presences}, zone.orLocal())
		},
	}
	stateDirFlag(cmd, &stateDir)
	zone.register(cmd, "the time zone to write times in (default: this machine's)")
	gaps.register(cmd)
	cmd.Flags().StringVar(&name, "machine", "", "the `name` to give this machine (default: its host name)")
	return cmd
}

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
	withJSON(cmd)
	cmd.Flags().BoolVarP(&sure, "yes", "y", false, "do not ask first")
	return cmd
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
