package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/agent"
	"sublet/internal/agent/control"
	"sublet/internal/format/report"
	"sublet/internal/host/dirs"
	"sublet/internal/model/timeline"
)

// requestFlags are those of a command that makes one request of the agent.
type requestFlags struct {
	stateDir, socketDir string
	zone                zoneValue
}

// register adds the flags to a command, and returns it.
func (a *requestFlags) register(cmd *cobra.Command) *cobra.Command {
	stateDirFlag(cmd, &a.stateDir)
	socketDirFlag(cmd, &a.socketDir)
	a.zone.register(cmd, "the time zone in which times are read and shown (default: this machine's)")
	return withJSON(cmd)
}

func (a *requestFlags) ask(cmd *cobra.Command, request control.Request, words func(control.Status) string) error {
	var (
		status control.Status
		err    error
	)
	if cmd.Flags().Changed("state-dir") || a.stateDir != dirs.DefaultStateDir() {
		status, err = agent.Ask(a.stateDir, request, a.zone.orLocal())
	} else {
		status, err = agent.AskNearest(a.stateDir, a.socketDir, request, a.zone.orLocal())
	}
	if err != nil {
		return err
	}
	return showText(cmd, status, words(status))
}

func (a *requestFlags) say(t time.Time) string {
	return timeline.SayTime(t, time.Now(), a.zone.orLocal())
}

func newStatus() *cobra.Command {
	var a requestFlags
	return a.register(&cobra.Command{
		Use:     "status",
		Short:   "Say whether the machine is lent, and why",
		Example: "  sublet status\n  sublet status --json",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.ask(cmd, control.Request{Verb: control.Query}, a.describe)
		},
	})
}

func (a *requestFlags) describe(s control.Status) string {
	table := report.Table{{"State", string(s.State)}, {"Why", s.Reason}}
	addIfAny := func(label, text string) {
		if text != "" {
			table.Add(label, text)
		}
	}
	addIfAny("", s.Hint)
	switch command := strings.Join(s.Guest, " "); {
	case len(s.Guest) > 0 && s.GuestRunning:
		table.Add("Guest", "running: "+command)
	case len(s.Guest) > 0:
		table.Add("Guest", "waiting: "+command)
	case s.GuestRunning:
		table.Add("Guest", "running")
	}
	addIfAny("Memory", s.GuestMemoryReason)
	addIfAny("Guest's GPU", s.GuestGPU)
	if s.LastSensor != "" {
		table.Add("Last seen", fmt.Sprintf("%s, by the %s sensor", a.say(s.LastSeen), s.LastSensor))
	}
	if !s.ExpectedReturn.IsZero() {
		table.Add("Expected back", a.say(s.ExpectedReturn))
	}
	table.Add("Lent so far", s.Lent.String())
	if s.Offered > 0 {
		table.Add("Would have lent", s.Offered.String())
	}
	table.Add("Returns predicted", fmt.Sprintf("%d of %d", s.Predicted, s.Returns))
	if s.HubMachine != "" {
		table.Add("Reports to", s.Hub+", as "+s.HubMachine)
	}
	for _, warning := range s.Warnings {
		table.Add("Note", warning.Text)
	}
	return table.String()
}
