package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format"
	"sublet/internal/format/report"
	"sublet/internal/hub"
	"sublet/internal/hub/store"
	"sublet/internal/model/timeline"
)

type importedFleet struct {
	Machines  int       `json:"machines"`
	Rooms     int       `json:"rooms"`
	Presences int       `json:"presences"`
	Start     time.Time `json:"start"`
	End       time.Time `json:"end"`
	// Withheld names the machines of which erased history was left out.
	Withheld []string `json:"withheld,omitempty"`
}

func newHubImport() *cobra.Command {
	var (
		stateDir, room string
		how            store.Import
		source         traceFlags
		out            output
	)
	cmd := &cobra.Command{
		Use:   "import TRACE",
		Short: "Add a trace's machines and history to the hub",
		Long: `import adds a trace to the hub, so that its machines can be forecast and planned on
before any agent runs. A machine's room is the part of its name before the first hyphen.
Nothing stored is removed, and importing twice is the same as once.`,
		Example: "  sublet hub import lab.csv --gaps lab.gaps.csv --tz Europe/Lisbon",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			how.RoomOf, how.At = timeline.Room, time.Now()
			if room != "" {
				if err := hub.CheckName(room); err != nil {
					return usagef("--room: %w", err)
				}
				how.RoomOf = func(string) string { return room }
			}
			trace, zone, err := source.readOrOwn(cmd, args, stateDir)
			if err != nil {
				return err
			}
			extent, rooms := trace.Extent().In(zone), map[string]bool{}
			result := importedFleet{Machines: len(trace), Start: extent.Start, End: extent.End}
			for _, machine := range trace {
				if err := cmp.Or(hub.CheckName(machine.Name), checkNotAhead(machine, zone)); err != nil {
					return fmt.Errorf("%s: %w", args[0], err)
				}
				rooms[how.RoomOf(machine.Name)] = true
				result.Rooms, result.Presences = len(rooms), result.Presences+len(machine.Presences)
			}
			if how.Zone = source.zone.String(); how.Zone == "" {
				how.Zone = extent.End.Format("-07:00")
				note(cmd, "With no --tz, a new room's clock stays at UTC%s all year. `sublet hub room NAME --tz ZONE` changes that.", how.Zone)
			}
			if err := withNewFleet(cmd, stateDir, func(fleet *store.Fleet) (err error) {
				result.Withheld, err = fleet.Import(trace, how)
				return err
			}); err != nil {
				return err
			}
			if len(result.Withheld) > 0 {
				note(cmd, "History that somebody has erased stays erased, for %s. --even-erased imports that too.", some(result.Withheld))
			}
			return out.print(cmd, result, result.write)
		},
	}
	hubDirFlag(cmd, &stateDir)
	source.register(cmd)
	out.register(cmd)
	cmd.Flags().StringVar(&room, "room", "", "put every new machine in the room of this `name`")
	cmd.Flags().BoolVar(&how.EvenErased, "even-erased", false, "also import history that an owner or an administrator has erased")
	return cmd
}

func (i importedFleet) write(w io.Writer) error {
	_, err := fmt.Fprintf(w, "Imported %s of %s in %s, from %s to %s.\n"+
		"Users see no single machine until you run `sublet hub room NAME --shared`.\n",
		report.Count(i.Presences, "presence"), report.Count(i.Machines, "machine"), report.Count(i.Rooms, "room"),
		i.Start.Format(time.DateOnly), i.End.Format(time.DateOnly))
	return err
}

func newHubExport() *cobra.Command {
	var (
		stateDir, name string
		gapsFile       gapsFile
		zone           zoneValue
	)
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Print the hub's history as a trace",
		Example: "  sublet hub export --gaps fleet.gaps.csv > fleet.csv",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := keepInputs([]string{filepath.Join(stateDir, store.FleetFile)}, gapsFile.path); err != nil {
				return err
			}
			presences, gaps := map[string]timeline.Spans{}, map[string]timeline.Spans{}
			err := withFleet(cmd, stateDir, func(fleet *store.Fleet) error {
				trace, err := fleet.Trace(name, time.Now())
				for _, machine := range trace {
					presences[machine.Name], gaps[machine.Name] = machine.Presences, machine.Gaps
				}
				return sayNoMachine(err, name)
			})
			if err == nil {
				err = gapsFile.write(cmd, stateDir, gaps, zone.orLocal())
			}
			if err != nil {
				return err
			}
			return format.WriteSpans(cmd.OutOrStdout(), presences, zone.orLocal())
		},
	}
	hubDirFlag(cmd, &stateDir)
	zone.register(cmd, "the time zone to write times in (default: this machine's)")
	gapsFile.register(cmd)
	cmd.Flags().StringVar(&name, "machine", "", "only the machine of this `name`")
	return cmd
}

func sayNoMachine(err error, name string) error {
	if errors.Is(err, store.ErrNotFound) {
		return fmt.Errorf("the hub has no machine %q", name)
	}
	return err
}

func newHubRemove() *cobra.Command {
	var stateDir string
	cmd := &cobra.Command{
		Use:     "remove MACHINE",
		Short:   "Erase a machine and its history from the hub, and revoke its token",
		Example: "  sublet hub remove lab-07",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withFleet(cmd, stateDir, func(fleet *store.Fleet) error {
				err := fleet.Remove(args[0], time.Now())
				if err == nil {
					_, err = fmt.Fprintf(cmd.OutOrStdout(), "Removed %s, with its history.\n", args[0])
				}
				return sayNoMachine(err, args[0])
			})
		},
	}
	hubDirFlag(cmd, &stateDir)
	return cmd
}

func newHubBackup() *cobra.Command {
	var stateDir string
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the hub's database, also while it runs",
		Long: `backup writes all that the hub has stored, as of one moment, to one file. To go back
to it, put it in an empty folder as hub.db and start the hub there. Agents then send
again what they have recorded since. What has been erased or revoked since stays so: the
hub lists that in a file erasures-*.jsonl, in its own folder and beside the backup.`,
		Example: "  sublet hub backup hub-monday.db",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withFleet(cmd, stateDir, func(fleet *store.Fleet) error {
				err := fleet.Backup(args[0])
				if err == nil {
					_, err = fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s. It holds the owners' history, so keep it as private as the hub's folder.\n", args[0])
				}
				return err
			})
		},
	}
	hubDirFlag(cmd, &stateDir)
	return cmd
}
