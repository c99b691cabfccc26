package cli

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format"
	"sublet/internal/format/fileio"
	"sublet/internal/format/report"
	"sublet/internal/format/requestlog"
	"sublet/internal/model/preload"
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
