package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format/report"
	"sublet/internal/hubapi"
	"sublet/internal/model/timeline"
)

// print shows the reservation that a call returned, unless it failed.
func (f *reserveFlags) print(cmd *cobra.Command, r hubapi.Reservation, err error) error {
	if err != nil {
		return err
	}
	r.Start, r.End = r.Start.In(f.zone.orLocal()), r.End.In(f.zone.orLocal())
	return showText(cmd, r, sayReservation(r))
}

func sayWhen(start, end time.Time) string {
	now := time.Now()
	return "from " + timeline.SayTime(start.Truncate(time.Minute), now, start.Location()) + " to " + timeline.SayTime(end.Truncate(time.Minute), now, start.Location())
}

func sayReservation(r hubapi.Reservation) string {
	var text strings.Builder
	line := func(format string, args ...any) { text.WriteString(report.Plain(fmt.Sprintf(format, args...)) + "\n") }
	if r.State == hubapi.Proposed {
		line("Nothing is reserved. You could have %s %s:", report.Count(r.Count, "machine"), sayWhen(r.Start, r.End))
	} else {
		line("Reservation %s is %s: %s %s.", r.ID, r.State, report.Count(r.Count, "machine"), sayWhen(r.Start, r.End))
	}
	if r.State != hubapi.Cancelled {
		line("  %s", strings.Join(r.Machines, " "))
	}
	if r.State != hubapi.Cancelled && len(r.Lost) == 0 {
		line("%s", strings.TrimSpace(fmt.Sprintf("The chance that all stay free is %s. %s", report.Percent(r.Chance), r.Reason)))
	}
	for _, each := range sayReadiness(r) {
		line("%s", each)
	}
	for _, loss := range r.Lost {
		line("It has lost %s, because %s.", loss.Machine, loss.Cause.Say())
	}
	switch {
	case r.Offer != nil:
		line("`sublet reserve replace %s --chance %g` would take %s instead, with a chance of %s.",
			r.ID, r.Offer.Terms().MinChance, strings.Join(r.Offer.Machines, " "), report.Percent(r.Offer.Chance))
	case r.MayReplace:
		line("`sublet reserve replace %s` may find a private desk instead.", r.ID)
	case r.State == hubapi.Broken:
		line("No machine can be had instead just now.")
	}
	for _, submit := range r.Submit {
		line("To send jobs there with %s:", submit.Engine)
		line("  %s", submit.Command)
	}
	for _, note := range r.Notes {
		line("%s", note)
	}
	return text.String()
}

// sayReadiness returns the lines about a reservation's image, if it has one.
func sayReadiness(r hubapi.Reservation) []string {
	if r.Image == "" {
		return nil
	}
	byState := map[hubapi.CopyState][]string{}
	for _, each := range r.Copies {
		byState[each.State] = append(byState[each.State], each.Machine)
	}
	lines := []string{r.SayImage()}
	for _, state := range []hubapi.CopyState{hubapi.CopyReady, hubapi.CopyLoading, hubapi.CopyWaiting, hubapi.CopyFailed} {
		if machines := byState[state]; len(machines) > 0 && len(machines) < len(r.Copies) {
			lines = append(lines, fmt.Sprintf("  %s: %s", state, strings.Join(machines, " ")))
		}
	}
	return lines
}
