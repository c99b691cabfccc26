package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/agent"
	"sublet/internal/format/presence"
	"sublet/internal/format/report"
	"sublet/internal/format/table"
	"sublet/internal/model/timeline"
)

func newHistory() *cobra.Command {
	cmd := parent("history", "Import, export or erase the record of when you were here", newHistoryImport(), newHistoryExport(), newHistoryForget())
	cmd.Example = "  sublet history export > mine.csv"
	return cmd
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
		out            output
	)
	cmd := &cobra.Command{
		Use:   "import TRACE",
		Short: "Add a trace to this machine's history",
		Long: `import adds one machine's presences from a trace: CSV with the columns machine, start
and end. Nothing recorded is removed, and importing twice is the same as once.`,
		Example: "  sublet history import mine.csv --gaps mine.gaps.csv\n  sublet history import lab.csv.gz --machine desk7",
		Args:    cobra.ExactArgs(1),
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
			if err := checkNotAhead(machine, zone); err != nil {
				return fmt.Errorf("%s: %w", file.Name, err)
			}
			if err := agent.Import(stateDir, machine); err != nil {
				return err
			}
			result := imported{machine.Name, len(machine.Presences), len(machine.Gaps), extent.Start.In(zone), extent.End.In(zone)}
			return out.print(cmd, result, func(w io.Writer) error {
				_, err := fmt.Fprintf(w, "Imported %s and %s of %s, from %s to %s.\n", report.Count(result.Presences, "presence"),
					report.Count(result.Gaps, "gap"), result.Machine, result.Start.Format(time.DateOnly), result.End.Format(time.DateOnly))
				return err
			})
		},
	}
	stateDirFlag(cmd, &stateDir)
	source.register(cmd)
	out.register(cmd)
	cmd.Flags().StringVar(&name, "machine", "", "the `name` of the machine to take, if the trace has several")
	return cmd
}

// checkNotAhead refuses a history that has not happened yet.
func checkNotAhead(machine timeline.Machine, zone *time.Location) error {
	if end := timeline.Extent(machine.Presences).End; time.Until(end) > timeline.MostAhead {
		return fmt.Errorf("a presence of %s ends on %s, in the future, so nothing was imported; check its date, and this machine's clock",
			report.Plain(machine.Name), end.In(zone).Format(time.DateOnly))
	}
	return nil
}

func pickMachine(trace timeline.Trace, name string) (timeline.Machine, error) {
	var names []string
	for _, machine := range trace {
		if machine.Name == name || name == "" && len(trace) == 1 {
			return machine, nil
		}
		names = append(names, machine.Name)
	}
	if name == "" {
		return timeline.Machine{}, fmt.Errorf("there are %d machines (%s); choose one with --machine", len(trace), some(names))
	}
	return timeline.Machine{}, fmt.Errorf("there is no machine %q; choose from %s", name, some(names))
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
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if name == "" {
				name = hostName()
			}
			if err := table.CheckName(name); err != nil {
				return usagef("--machine: %w", err)
			}
			if err := checkFiles([]string{historyFile(stateDir)}, gaps.path); err != nil {
				return err
			}
			own, err := agent.History(stateDir)
			if err == nil {
				err = gaps.write(cmd, stateDir, map[string]timeline.Spans{name: own.Gaps}, zone.orLocal())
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
