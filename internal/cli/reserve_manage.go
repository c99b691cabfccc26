package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"sublet/internal/format/report"
	"sublet/internal/hubapi"
)

// reserveCommand returns a command below reserve. It takes an id if its use has one.
func reserveCommand(use, short string, run func(*cobra.Command, *reserveFlags, *hubapi.Client, string) error) *cobra.Command {
	var flags reserveFlags
	cmd := &cobra.Command{
		Use: use, Short: short, Example: "  sublet reserve " + strings.Replace(use, "ID", "k3v7qmx2ta", 1),
		Args: cobra.ExactArgs(strings.Count(use, "ID")),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := flags.hub.client(cmd)
			if err != nil {
				return err
			}
			return run(cmd, &flags, client, strings.Join(args, ""))
		},
	}
	flags.register(cmd)
	return cmd
}

func newReserveList() *cobra.Command {
	return reserveCommand("list", "List your reservations", func(cmd *cobra.Command, flags *reserveFlags, client *hubapi.Client, _ string) error {
		list, err := client.Reservations(cmd.Context())
		if err != nil {
			return err
		}
		table := report.Table{{"id", "state", "holder", "start", "for", "chance", "machines"}}
		for _, r := range list.Reservations {
			start := r.Start.In(flags.zone.orLocal()).Format("Mon 2006-01-02 15:04")
			table.Add(r.ID, string(r.State), r.Holder, start, r.Duration.String(), report.Percent(r.Chance), report.Some(r.Machines))
		}
		if len(list.Reservations) == 0 {
			table = report.Table{{"You have no reservations. Make one with `sublet reserve --machines N --for 6h`."}}
		}
		return show(cmd, list, table.Write)
	})
}

func newReserveShow() *cobra.Command {
	return reserveCommand("show ID", "Show a reservation, and how to submit to it", func(cmd *cobra.Command, flags *reserveFlags, client *hubapi.Client, id string) error {
		reservation, err := client.Reservation(cmd.Context(), id)
		return flags.print(cmd, reservation, err)
	})
}

func newReserveReplace() *cobra.Command {
	var terms hubapi.Terms
	cmd := reserveCommand("replace ID", "Take other machines for those that a reservation has lost", func(cmd *cobra.Command, flags *reserveFlags, client *hubapi.Client, id string) error {
		reservation, err := client.Replace(cmd.Context(), id, terms)
		return flags.print(cmd, reservation, err)
	})
	cmd.Flags().Float64Var(&terms.MinChance, "chance", 0, "take nothing with a lower chance than this `fraction` that all stay free")
	return cmd
}

func newReserveCancel() *cobra.Command {
	return reserveCommand("cancel ID", "Cancel a reservation", func(cmd *cobra.Command, flags *reserveFlags, client *hubapi.Client, id string) error {
		if err := client.Cancel(cmd.Context(), id); err != nil {
			return err
		}
		return showText(cmd, map[string]string{"cancelled": id}, "Cancelled "+id+".\n")
	})
}

func newReserveRooms() *cobra.Command {
	return reserveCommand("rooms", "List the rooms, and what their machines are doing", func(cmd *cobra.Command, flags *reserveFlags, client *hubapi.Client, _ string) error {
		rooms, err := client.Rooms(cmd.Context())
		if err != nil {
			return err
		}
		table := report.Table{{"room", "machines", "now"}}
		for _, room := range rooms {
			var states []string
			for _, state := range hubapi.States {
				if count := room.States[state]; count > 0 {
					states = append(states, fmt.Sprintf("%d %s", count, state))
				}
			}
			table.Add(room.Title(), strconv.Itoa(room.Machines), cmp.Or(strings.Join(states, ", "), "hidden"))
		}
		return show(cmd, map[string][]hubapi.Room{"rooms": rooms}, table.Write)
	})
}
