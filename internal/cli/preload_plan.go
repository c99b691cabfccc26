package cli

import (
	"cmp"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format/requestlog"
	"sublet/internal/format/table"
	"sublet/internal/model/preload"
	"sublet/internal/model/timeline"
	"sublet/internal/study/preloadsim"
)

// staleLog is the age at which a log is taken to have ended, and not to be quiet.
const staleLog = 14 * timeline.Day

type preloadPlan struct {
	preloadFlags
	state, at string
	machines  int
}

func newPreloadPlan() *cobra.Command {
	p := &preloadPlan{}
	cmd := &cobra.Command{
		Use:   "plan LOG",
		Short: "Say what to load where, and why",
		Long: `Learns from a log of requests (CSV: arrival,image,duration_s), and says what the
machines should load now. It loads nothing itself.

The machines' state is CSV: machine,state,image, and until if you know when a
load or a hold ends. A state is empty, loading, ready, held or unavailable.`,
		Example: `  sublet preload plan requests.csv --state machines.csv
  sublet preload plan requests.csv --machines 30 --reservations classes.csv --at 2025-03-03T09:15:00Z`,
		RunE: p.run,
	}
	p.register(cmd)
	cmd.Flags().StringVar(&p.state, "state", "", "CSV `file` of the machines' present state")
	cmd.Flags().IntVar(&p.machines, "machines", 0, "plan for this `number` of empty machines instead")
	cmd.Flags().StringVar(&p.at, "at", "", "plan as of this `time` (default: now, or the end of a log that is over 14 days old)")
	cmd.MarkFlagsOneRequired("state", "machines")
	cmd.MarkFlagsMutuallyExclusive("state", "machines")
	return cmd
}

func (p *preloadPlan) run(cmd *cobra.Command, args []string) error {
	settings, err := p.policy(p.settings.Policy)
	if err != nil {
		return err
	}
	reservations, err := p.readFiles(cmd, args[0], p.state)
	if err != nil {
		return err
	}
	machines, err := p.readMachines(cmd)
	if err != nil {
		return err
	}
	log, err := p.log.readRequests(cmd, args[0])
	if err != nil {
		return err
	}
	now, err := p.moment(cmd, log[len(log)-1].Arrival)
	if err != nil {
		return err
	}
	names := preloadsim.ImageNames(log, reservations)
	for _, m := range machines {
		if m.Image != "" {
			names = append(names, m.Image)
		}
	}
	p.noteUnusedLoadTimes(cmd, names)
	images, err := p.loadTimes.Catalogue(names)
	if err != nil {
		return usageError{err}
	}
	answer, err := preloadsim.PlanAt(preloadsim.Lab{Images: images, Requests: log, Reservations: reservations}, settings, now, machines)
	return showStudy(cmd, answer, err)
}

func (p *preloadPlan) readMachines(cmd *cobra.Command) ([]preload.Machine, error) {
	if p.state != "" {
		return readZoned(cmd, p.state, p.log.zone.Location, requestlog.ReadMachineStates)
	}
	if p.machines < 1 || p.machines > preload.MaxMachines {
		return nil, usagef("--machines must be from 1 to %d", preload.MaxMachines)
	}
	machines := make([]preload.Machine, p.machines)
	for i := range machines {
		machines[i] = preload.Machine{Name: strconv.Itoa(i + 1), State: preload.Empty}
	}
	return machines, nil
}

// moment returns the time to plan for, given that of the log's last request.
func (p *preloadPlan) moment(cmd *cobra.Command, last time.Time) (time.Time, error) {
	zone := cmp.Or(p.log.zone.Location, last.Location())
	if p.at != "" {
		at, err := table.ParseTime(p.at, zone)
		if err != nil {
			return at, usagef("--at %w", err)
		}
		return at, nil
	}
	if time.Since(last) > staleLog {
		note(cmd, "The log ended more than 14 days ago, so this plan is as of its last request. Choose another time with --at.")
		return last.In(zone), nil
	}
	return time.Now().Round(time.Second).In(zone), nil
}
