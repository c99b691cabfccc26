package cli

import (
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format/report"
	"sublet/internal/hub"
	"sublet/internal/model/timeline"
)

func newHubAudit() *cobra.Command {
	var probes bool
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "List what people have done with reservations",
		Long: `audit lists the latest 1,000 entries of the log, newest first. A probe could tell a user
of a private desk at no cost: a request for one that was refused, or a reservation of
one that was cancelled or very short. After ten in a day, they get only shared machines.`,
		Example: "  sublet hub audit --probes",
		RunE: onHub(func(cmd *cobra.Command, admin *hub.Admin, _ []string) error {
			audit, err := admin.Audit(probes)
			if err != nil {
				return err
			}
			table := report.Table{{"when", "who", "action", "reservation", "holder", "machines", "private", "from", "for", ""}}
			for _, d := range audit.Entries {
				mark := ""
				if d.Probe {
					mark = "probe"
				}
				table.Add(d.At.Local().Format(time.DateTime), d.Who, string(d.Action), d.Reservation, d.Holder, strconv.Itoa(d.Machines),
					strconv.Itoa(d.Private), d.Start.Local().Format(time.DateTime), timeline.SayDuration(d.Duration()), mark)
			}
			return show(cmd, audit, table.Write)
		}),
	}
	cmd.Flags().BoolVar(&probes, "probes", false, "list only the probes")
	return withJSON(cmd)
}
