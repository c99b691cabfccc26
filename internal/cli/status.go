package cli

import (
	"fmt"
	"io"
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
	output
}

func (a *requestFlags) register(cmd *cobra.Command) {
	stateDirFlag(cmd, &a.stateDir)
	socketDirFlag(cmd, &a.socketDir)
	a.zone.register(cmd, "the time zone in which times are read and shown (default: this machine's)")
	a.output.register(cmd)
}

func (a *requestFlags) ask(cmd *cobra.Command, request control.Request, words func(io.Writer, control.Status) error) error {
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
	return a.print(cmd, status, func(w io.Writer) error { return words(w, status) })
}

func (a *requestFlags) say(t time.Time) string {
	return timeline.SayTime(t, time.Now(), a.zone.orLocal())
}

func newStatus() *cobra.Command {
	var a requestFlags
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Say whether the machine is lent, and why",
		Example: "  sublet status\n  sublet status --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.ask(cmd, control.Request{Verb: control.Query}, a.describe)
		},
	}
	a.register(cmd)
	return cmd
}

func (a *requestFlags) describe(w io.Writer, s control.Status) error {
	table := report.Table{{"State", string(s.State)}, {"Why", s.Reason}}
	if s.Hint != "" {
		table.Add("", s.Hint)
	}
	if len(s.Guest) > 0 {
		activity := "waiting"
		if s.GuestRunning {
			activity = "running"
		}
		table.Add("Guest", activity+": "+strings.Join(s.Guest, " "))
	}
	if len(s.Guest) == 0 && s.GuestRunning {
		table.Add("Guest", "running")
	}
	if s.GuestMemoryReason != "" {
		table.Add("Memory", s.GuestMemoryReason)
	}
	if s.GuestGPU != "" {
		table.Add("Guest's GPU", s.GuestGPU)
	}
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
	return table.Write(w)
}
