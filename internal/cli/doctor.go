package cli

import (
	"encoding/json"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/agent"
	"sublet/internal/engine/catalog"
	"sublet/internal/format/report"
	"sublet/internal/host/guest"
	"sublet/internal/model/health"
)

func newDoctor() *cobra.Command {
	var (
		stateDir string
		sense    senseFlags
		engines  catalog.Settings
		watch    bool
		memory   guest.Memory
	)
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check each sensor and capability of this machine",
		Long: `doctor says of each sensor and capability whether it works, is absent or is broken,
and what to do. Absent is no fault: no machine has them all. It changes nothing.

With --watch, it prints a line whenever a sensor sees you, until Ctrl-C. Type, move the
mouse, play a film and lock the screen: each must show. While you keep still, nothing should.`,
		Example: "  sublet doctor\n  sublet doctor --watch",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := sense.check(); err != nil {
				return err
			}
			if watch {
				return watchSensors(cmd, sense.presence)
			}
			lentTo, err := openEngine(engines, stateDir)
			if err != nil {
				return err
			}
			return showChecks(cmd, agent.Doctor(cmd.Context(), stateDir, sense.presence, sense.maxLoad, memory, lentTo))
		},
	}
	cmd.Flags().BoolVar(&watch, "watch", false, "show each sensor's input as it comes")
	guestMemoryFlag(cmd, &memory)
	stateDirFlag(cmd, &stateDir)
	sense.register(cmd)
	engineFlags(cmd, &engines)
	return withJSON(cmd)
}

func showChecks(cmd *cobra.Command, checks []health.Check) error {
	var table report.Table
	for _, check := range checks {
		table.Add(check.Name, string(check.Status), check.Detail)
		if check.Remedy != "" {
			table.Add("", "", "remedy: "+check.Remedy)
		}
	}
	return show(cmd, map[string][]health.Check{"checks": checks}, table.Write)
}

// watchSensors prints a line, of words or of JSON, for each event of a sensor.
func watchSensors(cmd *cobra.Command, presence []string) error {
	ctx, stop := untilInterrupted(cmd)
	defer stop()
	note(cmd, "Type, move the mouse, play a film or lock the screen. Each sensor that sees you is shown, until Ctrl-C.")
	return agent.WatchSensors(ctx, presence, func(news agent.SensorEvent) error {
		if wantsJSON(cmd) {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(news)
		}
		return printf(cmd, "%s  %-15s  %s\n", news.At.Format(time.TimeOnly), news.Sensor, news.Text)
	})
}
