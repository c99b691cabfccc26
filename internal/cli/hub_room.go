package cli

import (
	"cmp"
	"strconv"

	"github.com/spf13/cobra"

	"sublet/internal/format/report"
	"sublet/internal/hub"
)

func newHubRoom() *cobra.Command {
	var (
		change         hub.RoomChange
		shared, remove bool
		zone           zoneValue
		wakeTo         string
	)
	cmd := &cobra.Command{
		Use:   "room [NAME]",
		Short: "List the rooms, or change one",
		Long: `room lists the hub's rooms, after any change that its flags ask for. A room is private
until it is marked as shared: users then see its machines one by one, with their
forecasts. Share only a room in which no machine is one person's desk.`,
		Example: "  sublet hub room\n  sublet hub room lab --shared --tz Europe/Lisbon\n  sublet hub room annex --take lab-07 --take lab-08\n  sublet hub room annex --delete",
		RunE: func(cmd *cobra.Command, args []string) error {
			changing := firstGiven(cmd, "shared", "tz", "wake-to", "take", "create", "delete") != ""
			if changing && len(args) == 0 {
				return usagef(`name the room to change; that of machines with no hyphen in their names is ""`)
			}
			if cmd.Flags().Changed("shared") {
				change.Shared = &shared
			}
			if cmd.Flags().Changed("wake-to") {
				change.WakeTo = &wakeTo
			}
			change.Zone = zone.String()
			if err := change.Check(); err != nil {
				return usageError{err}
			}
			return withAdmin(cmd, func(admin *hub.Admin) (err error) {
				isNew, listed := false, args
				if remove {
					listed, err = nil, admin.DeleteRoom(args[0])
				} else if changing {
					isNew, err = admin.ChangeRoom(args[0], change)
				}
				if err != nil {
					return err
				}
				if isNew {
					note(cmd, "The room %s is new.", args[0])
				}
				return listRooms(cmd, admin, listed)
			})
		},
	}
	withJSON(cmd)
	cmd.Flags().BoolVar(&shared, "shared", false, "let users see the room's machines; --shared=false makes it private again")
	cmd.Flags().Var(&zone, "tz", "the time zone of the room's habits")
	cmd.Flags().StringVar(&wakeTo, "wake-to", "", "send wake-on-LAN to this broadcast `address` and port (default "+hub.DefaultWakeTo+")")
	cmd.Flags().StringArrayVar(&change.Take, "take", nil, "move this `machine` into the room; may be repeated")
	cmd.Flags().BoolVar(&change.Create, "create", false, "make the room, before it has a machine")
	cmd.Flags().BoolVar(&remove, "delete", false, "delete the room, which must have no machines")
	excludes(cmd, "delete", "shared", "tz", "wake-to", "take", "create")
	return cmd
}

// listRooms prints the named rooms, or all if none is named.
func listRooms(cmd *cobra.Command, admin *hub.Admin, names []string) error {
	rooms, err := admin.Rooms(names...)
	if err != nil {
		return err
	}
	table := report.Table{{"room", "machines", "users see", "zone", "wake-on-LAN"}}
	for _, room := range rooms {
		seen := "no machine"
		if room.Shared {
			seen = "each machine"
		}
		table.Add(cmp.Or(room.Name, `""`), strconv.Itoa(room.Machines), seen, cmp.Or(room.Zone, "its agents'"), room.WakeTo)
	}
	return show(cmd, map[string][]hub.Room{"rooms": rooms}, table.Write)
}
