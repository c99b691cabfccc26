package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format"
	"sublet/internal/format/report"
	"sublet/internal/model/preload"
	"sublet/internal/model/timeline"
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
		Args: cobra.ExactArgs(1),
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
	log, err := p.log.read(cmd, args[0])
	if err != nil {
		return err
	}
	now, err := p.moment(cmd, log[len(log)-1].Arrival)
	if err != nil {
		return err
	}
	names := preload.ImageNames(log, reservations)
	for _, m := range machines {
		if m.Image != "" {
			names = append(names, m.Image)
		}
	}
	p.noteStrangers(cmd, names)
	images, err := p.loadTimes.Catalogue(names)
	if err != nil {
		return usageError{err}
	}
	planner, err := preload.NewPlanner(settings, images)
	if err != nil {
		return err
	}
	log = slices.DeleteFunc(log, func(r preload.Request) bool { return r.Arrival.After(now) })
	for _, request := range log {
		planner.Observe(request)
	}
	for _, r := range reservations {
		planner.Reserve(r)
	}
	answer := plannedLoads{At: now, Policy: settings.Label(), Requests: len(log), Machines: len(machines), Loads: []plannedLoad{}}
	answer.add(planner.Plan(now, machines), machines)
	return p.out.print(cmd, answer, answer.describe)
}

func (p *preloadPlan) readMachines(cmd *cobra.Command) ([]preload.Machine, error) {
	if p.state != "" {
		return readZoned(cmd, p.state, p.log.zone.Location, format.ReadMachineStates)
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
		at, err := format.ParseTime(p.at, zone)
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

// plannedLoads is what plan reports.
type plannedLoads struct {
	At       time.Time     `json:"at"`
	Policy   string        `json:"policy"`
	Requests int           `json:"requests"`
	Machines int           `json:"machines"`
	Loads    []plannedLoad `json:"loads"`
	// LeftEmpty counts the free machines that are given nothing.
	LeftEmpty int `json:"left_empty"`
}

func (p *plannedLoads) add(plan preload.Plan, machines []preload.Machine) {
	for _, m := range machines {
		if m.State == preload.Empty {
			p.LeftEmpty++
		}
	}
	for _, load := range plan.Loads {
		if machines[load.Machine].State == preload.Empty {
			p.LeftEmpty--
		}
		p.Loads = append(p.Loads, plannedLoad{machines[load.Machine].Name, load.Image, load.Replaces, load.Reason})
	}
}

type plannedLoad struct {
	Machine  string `json:"machine"`
	Image    string `json:"image"`
	Replaces string `json:"replaces,omitempty"`
	Reason   string `json:"reason"`
}

func (p plannedLoads) describe(w io.Writer) error {
	fmt.Fprintf(w, "At %s, after %s, %s would begin %s on %s.\n", p.At.Format(time.RFC3339), report.Count(p.Requests, "request"),
		p.Policy, report.Count(len(p.Loads), "load"), report.Count(p.Machines, "machine"))
	if p.LeftEmpty > 0 {
		fmt.Fprintf(w, "It leaves %s empty: it wants no further copy, or has reached its budget or limit.\n", report.Count(p.LeftEmpty, "machine"))
	}
	if len(p.Loads) == 0 {
		return nil
	}
	table := report.Table{{}, {"Machine", "Load", "In place of", "Why"}}
	for _, load := range p.Loads {
		table.Add(load.Machine, load.Image, cmp.Or(load.Replaces, "-"), load.Reason)
	}
	return table.Write(w)
}
