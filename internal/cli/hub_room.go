package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"sublet/internal/format/report"
	"sublet/internal/hub"
	"sublet/internal/hub/store"
	"sublet/internal/hubapi"
)

// roomChange is what the flags of `hub room` ask for.
type roomChange struct {
	shared, create, remove bool
	zone                   zoneValue
	wakeTo                 string
	take                   []string
}

func newHubRoom() *cobra.Command {
	var (
		stateDir string
		change   roomChange
		out      output
	)
	cmd := &cobra.Command{
		Use:   "room [NAME]",
		Short: "List the rooms, or change one",
		Long: `room lists the hub's rooms, after any change that its flags ask for. A room is private
until it is marked as shared: users then see its machines one by one, with their
forecasts. Share only a room in which no machine is one person's desk.`,
		Example: "  sublet hub room\n  sublet hub room lab --shared --tz Europe/Lisbon\n  sublet hub room annex --take lab-07 --take lab-08\n  sublet hub room annex --delete",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			changing := slices.ContainsFunc([]string{"shared", "tz", "wake-to", "take", "create", "delete"}, cmd.Flags().Changed)
			if changing && len(args) == 0 {
				return usagef(`name the room to change; that of machines with no hyphen in their names is ""`)
			}
			if _, port, err := net.SplitHostPort(change.wakeTo); change.wakeTo != "" && (err != nil || port == "") {
				return usagef("--wake-to: %q is not an address and a port, like 192.0.2.255:9", change.wakeTo)
			}
			return withFleet(cmd, stateDir, func(fleet *store.Fleet) error {
				if change.remove {
					return deleteRoom(cmd, out, fleet, args[0])
				}
				if changing {
					if err := change.apply(cmd, fleet, args[0]); err != nil {
						return err
					}
				}
				return listRooms(cmd, out, fleet, args)
			})
		},
	}
	hubDirFlag(cmd, &stateDir)
	out.register(cmd)
	cmd.Flags().BoolVar(&change.shared, "shared", false, "let users see the room's machines; --shared=false makes it private again")
	cmd.Flags().Var(&change.zone, "tz", "the time zone of the room's habits")
	cmd.Flags().StringVar(&change.wakeTo, "wake-to", "", "send wake-on-LAN to this broadcast `address` and port (default "+hub.DefaultWakeTo+")")
	cmd.Flags().StringArrayVar(&change.take, "take", nil, "move this `machine` into the room; may be repeated")
	cmd.Flags().BoolVar(&change.create, "create", false, "make the room, before it has a machine")
	cmd.Flags().BoolVar(&change.remove, "delete", false, "delete the room, which must have no machines")
	for _, other := range []string{"shared", "tz", "wake-to", "take", "create"} {
		cmd.MarkFlagsMutuallyExclusive("delete", other)
	}
	return cmd
}

func (c roomChange) apply(cmd *cobra.Command, fleet *store.Fleet, name string) error {
	roster, err := fleet.Roster()
	if err != nil {
		return err
	}
	room := store.Room{Name: name}
	if i := slices.IndexFunc(roster.Rooms, func(r store.Room) bool { return r.Name == name }); i >= 0 {
		room = roster.Rooms[i]
	} else if err := hub.CheckName(name); err != nil {
		return usageError{err}
	} else if !c.create && len(c.take) == 0 && len(roster.Rooms) > 0 && !isAwaited(fleet, name) {
		return fmt.Errorf("the hub has no room %q; `sublet hub room` lists them, and --create makes a new one", name)
	} else {
		note(cmd, "The room %s is new.", name)
	}
	for _, wanted := range c.take {
		if !slices.ContainsFunc(roster.Machines, func(m store.Machine) bool { return m.Name == wanted }) {
			return sayNoMachine(store.ErrNotFound, wanted)
		}
	}
	if cmd.Flags().Changed("shared") {
		room.Shared = c.shared
	}
	if cmd.Flags().Changed("wake-to") {
		room.WakeTo = c.wakeTo
	}
	room.Zone = cmp.Or(c.zone.String(), room.Zone)
	if err := fleet.SetRoom(room); err != nil {
		return err
	}
	return fleet.Move(name, c.take...)
}

// isAwaited reports whether an enrolment token names the room.
func isAwaited(fleet *store.Fleet, room string) bool {
	tokens, _ := fleet.Tokens()
	return slices.ContainsFunc(tokens, func(t store.Token) bool { return t.Role == string(hubapi.Enrol) && t.Name == room })
}

func deleteRoom(cmd *cobra.Command, out output, fleet *store.Fleet, name string) error {
	err := fleet.DeleteRoom(name)
	if errors.Is(err, store.ErrNotFound) {
		return fmt.Errorf("the hub has no empty room %q; `sublet hub room` lists them, and --take moves a machine to another", name)
	}
	if err != nil {
		return err
	}
	return listRooms(cmd, out, fleet, nil)
}

type listedRoom struct {
	Name     string `json:"name"`
	Machines int    `json:"machines"`
	Shared   bool   `json:"shared"`
	Zone     string `json:"zone,omitempty"`
	WakeTo   string `json:"wake_to"`
}

// listRooms prints the named rooms, or all if none is named.
func listRooms(cmd *cobra.Command, out output, fleet *store.Fleet, names []string) error {
	roster, err := fleet.Roster()
	if err != nil {
		return err
	}
	machines := map[string]int{}
	for _, machine := range roster.Machines {
		machines[machine.Room]++
	}
	result := struct {
		Rooms []listedRoom `json:"rooms"`
	}{[]listedRoom{}}
	table := report.Table{{"room", "machines", "users see", "zone", "wake-on-LAN"}}
	for _, r := range roster.Rooms {
		if len(names) > 0 && r.Name != names[0] {
			continue
		}
		room := listedRoom{r.Name, machines[r.Name], r.Shared, r.Zone, cmp.Or(r.WakeTo, hub.DefaultWakeTo)}
		result.Rooms = append(result.Rooms, room)
		table.Add(cmp.Or(room.Name, `""`), strconv.Itoa(room.Machines), saySharing(room.Shared), cmp.Or(room.Zone, "its agents'"), room.WakeTo)
	}
	if len(names) > 0 && len(result.Rooms) == 0 {
		return fmt.Errorf("the hub has no room %q; `sublet hub room` lists them", names[0])
	}
	return out.print(cmd, result, table.Write)
}

func saySharing(shared bool) string {
	if shared {
		return "each machine"
	}
	return "no machine"
}
