package cli

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format"
	"sublet/internal/format/fileio"
	"sublet/internal/format/report"
	"sublet/internal/format/requestlog"
	"sublet/internal/format/table"
	"sublet/internal/model/preload"
	"sublet/internal/model/timeline"
	"sublet/internal/study/preloadsim"
)

func newPreload() *cobra.Command {
	return parent("preload", "Load images onto free machines before anyone asks",
		`  sublet preload simulate requests.csv --machines 50 --load-time 12m --compare
  sublet preload plan requests.csv --state machines.csv`,
		newPreloadSimulate(), newPreloadPlan())
}

// preloadFlags describe the images, the reservations and the policy, for both
// simulate and plan.
type preloadFlags struct {
	log          inputFlags
	settings     preload.Settings
	loadTimes    preloadsim.LoadTimes
	loadTimeFile string
	reservations string
}

func (p *preloadFlags) register(cmd *cobra.Command) {
	p.log.register(cmd, format.RequestLog)
	withJSON(cmd)
	flags, s := cmd.Flags(), &p.settings
	p.loadTimes.Usual, s.Lead = 12*time.Minute, preload.DefaultLead
	durationFlag(cmd, &p.loadTimes.Usual, "load-time", "how long an image takes to load")
	flags.StringVar(&p.loadTimeFile, "load-times", "", "CSV `file` of image,load_time_s, for the images that differ")
	durationFlag(cmd, &p.loadTimes.Growth, "load-growth", "time added to every load for each image after the first")
	flags.StringVar(&p.reservations, "reservations", "", "CSV `file` of start,image,machines,duration_s: future and block reservations")
	durationFlag(cmd, &s.Lead, "lead", "how long before a reservation its machines are set aside")
	flags.StringVar(&s.Policy, "policy", preload.Demand, "the policy's `name`: "+strings.Join(preload.Policies(), ", "))
	flags.StringVar(&s.Initial, "initial", "", "also run this initial `policy`, ipp1 or ipp2, at the start and each midnight")
	flags.IntVarP(&s.Threshold, "threshold", "k", preload.DefaultThreshold, "opp4's K: the most free `copies` of an image")
	flags.StringVar(&s.Ties, "ties", preload.TiesPopular, "the `way` in which opp4 breaks ties: popular or random")
	flags.IntVar(&s.Limit, "preload-limit", 0, "the most `machines` that preload at once (default: all)")
	flags.Float64Var(&s.Budget, "budget", preload.DefaultBudget, "the most `loads` that demand spends for each request")
	flags.Uint64Var(&s.Seed, "seed", 1, "the same `number` makes the same random choices")
}

// policy returns the settings of the policy with this name or label.
func (p *preloadFlags) policy(name string) (preload.Settings, error) {
	s := p.settings
	s.Policy, s.Zone = strings.ToLower(strings.TrimSpace(name)), p.log.zone.Location
	if s.Policy == preload.OPP4+"-"+preload.TiesRandom {
		s.Policy, s.Ties = preload.OPP4, preload.TiesRandom
	}
	// Zero would stand for the default, which is not what was typed.
	if s.Policy == "" || s.Threshold == 0 || s.Budget == 0 || s.Lead == 0 {
		return s, usagef("--policy needs a name, and --threshold, --budget and --lead must be above 0")
	}
	if err := s.Check(); err != nil {
		return s, usageError{err}
	}
	return s, nil
}

// readFiles reads the load times into the flags, and returns the reservations.
// The command's other inputs are given so that only one takes standard input.
func (p *preloadFlags) readFiles(cmd *cobra.Command, others ...string) (reservations []preload.Reservation, err error) {
	if err := oneStandardInput(p.inputs(others...)); err != nil {
		return nil, err
	}
	if p.loadTimeFile != "" {
		if p.loadTimes.ByImage, err = fileio.Read(p.loadTimeFile, cmd.InOrStdin(), requestlog.ReadLoadTimes); err != nil {
			return nil, err
		}
	}
	if p.reservations == "" {
		return nil, nil
	}
	return readZoned(cmd, p.reservations, p.log.zone.Location, requestlog.ReadImageReservations)
}

// noteUnusedLoadTimes points out load times for images that nothing else names, which
// may be misspelt.
func (p *preloadFlags) noteUnusedLoadTimes(cmd *cobra.Command, known []string) {
	unused := maps.Clone(p.loadTimes.ByImage)
	for _, name := range known {
		delete(unused, name)
	}
	if len(unused) > 0 {
		note(cmd, "%s: nobody asks for %s, which will count as images all the same.", p.loadTimeFile, report.Some(slices.Sorted(maps.Keys(unused))))
	}
}

func (p *preloadFlags) inputs(others ...string) []string {
	return append([]string{p.loadTimeFile, p.reservations}, others...)
}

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
