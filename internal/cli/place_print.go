package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/engine"
	"sublet/internal/format/report"
	"sublet/internal/hubapi"
	"sublet/internal/model/placement"
	"sublet/internal/model/timeline"
)

// mostPicksShown bounds the table of a batch's machines.
const mostPicksShown = 10

// placed is an answer, with the counts of a hubapi.Placement.
type placed struct {
	placement.Answer
	Private int `json:"private,omitempty"`
	Unable  int `json:"unable,omitempty"`
}

// printAnswer shows an answer's times in the zone. With --list, the list goes
// to standard output and the summary to standard error.
func (f *placeFlags) printAnswer(cmd *cobra.Command, a placed, zone *time.Location) error {
	a.Start, a.Finish, a.Chance = a.Start.In(zone), a.Finish.In(zone), roundChance(a.Chance)
	for i := range a.Picks {
		a.Picks[i].Chance = roundChance(a.Picks[i].Chance)
	}
	if a.Batch != nil {
		a.Batch.By, a.Batch.LateFinish = a.Batch.By.In(zone), a.Batch.LateFinish.In(zone)
	}
	if f.list != "" {
		if err := engine.HostList(f.list).Write(cmd.OutOrStdout(), a.Machines); err != nil {
			return err
		}
		_, err := io.WriteString(cmd.ErrOrStderr(), sayPlacement(a))
		return err
	}
	return showText(cmd, a, sayPlacement(a)+sayPicks(a.Answer))
}

func sayPlacement(a placed) string {
	machines := report.Count(len(a.Machines)+a.Private, "machine")
	if a.Private > 0 {
		machines += ", with " + report.Count(a.Private, "private desk") + " that only a reservation names"
	}
	table := report.Table{{"Start", sayDate(a.Start) + ", on " + machines}}
	finish := func(t time.Time) string {
		if t.IsZero() {
			return "a week or more after the deadline"
		}
		return sayDate(t) + ", after " + timeline.SayDuration(t.Sub(a.Start))
	}
	chance, pace := "that no owner interrupts the job", ""
	if a.Limiting != "" {
		pace = "; " + a.Limiting + " sets the pace"
	}
	table.Add("Expected finish", finish(a.Finish)+pace)
	if a.Batch != nil {
		table.Add("9 runs in 10 end by", finish(a.Batch.LateFinish))
		chance = fmt.Sprintf("of finishing %s by %s", report.Count(a.Batch.Jobs, "job"), sayDate(a.Batch.By))
	}
	table.Add("Chance", sayChance(a.Chance)+" "+chance)
	table.Add("Reason", a.Reason)
	if a.Unable > 0 {
		table.Add("Note", hubapi.SayUnable(a.Unable))
	}
	return table.String()
}

// sayChance never shows a forecast as a certainty.
func sayChance(chance float64) string {
	if chance > 0.99 {
		return "over 99%"
	}
	return fmt.Sprintf("%.0f%%", 100*chance)
}

func sayPicks(a placement.Answer) string {
	if len(a.Picks) == 0 {
		return ""
	}
	picks, table := a.Picks, report.Table{{"Machine", "Stays free", "Takes", "Why"}}
	if a.Batch != nil {
		picks, table[0][1] = picks[:min(len(picks), mostPicksShown)], "Finishes a job"
	}
	for _, pick := range picks {
		table.Add(pick.Name, sayChance(pick.Chance), timeline.SayDuration(time.Duration(pick.Length)), pick.Reason)
	}
	if more := len(a.Picks) - len(picks); more > 0 {
		return fmt.Sprintf("\n%sand %d more, which --json and --list list\n", table, more)
	}
	return "\n" + table.String()
}
