package cli

import (
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format/fileio"
	"sublet/internal/format/report"
	"sublet/internal/format/requestlog"
	"sublet/internal/model/preload"
	"sublet/internal/study/drawing"
	"sublet/internal/study/preloadsim"
)

const (
	// paperMachines is the size of the lab in the paper's model.
	paperMachines = 155
	// mostSized is how far --target-wait looks, unless --machines says.
	mostSized = 1024
)

type preloadSimulate struct {
	preloadFlags
	sweep    preloadSweep
	machines int
	model    preloadsim.Poisson
	compare  bool
	target   preloadsim.Target
	events   string
	saveLog  string
}

func newPreloadSimulate() *cobra.Command {
	s := &preloadSimulate{model: preloadsim.Poisson{MeanDuration: 2 * time.Hour}}
	cmd := &cobra.Command{
		Use:   "simulate [LOG]",
		Short: "Measure the waiting under a preloading policy",
		Long: `Replays a log of requests (CSV: arrival,image,duration_s) on a lab of machines.
With no log, requests are drawn from a Poisson model.

A request takes a machine that has its image, else one that is loading it, else
any that no user holds. A released machine is erased. To compare some policies,
give their names to --policy with commas between.`,
		Example: `  sublet preload simulate requests.csv --machines 50 --load-time 12m --policy demand
  sublet preload simulate requests.csv --machines 50 --compare
  sublet preload simulate requests.csv --target-wait 1m
  sublet preload simulate requests.csv --sweep machines=20:100:20 --plot waits.png
  sublet preload simulate --figure 6 --plot k.png`,
		RunE: s.run,
	}
	s.register(cmd)
	s.sweep.register(cmd)
	flags := cmd.Flags()
	flags.IntVar(&s.machines, "machines", 0, "the `number` of machines (default for the Poisson model: 155)")
	flags.BoolVar(&s.compare, "compare", false, "give a table of the policies")
	flags.StringVar(&s.events, "events", "", "write every load, assign, release and block to this CSV `file`")
	durationFlag(cmd, &s.target.Wait, "target-wait", "find how many machines bring the mean wait under this, up to --machines or 1024")
	flags.Float64Var(&s.target.Blocking, "max-blocking", 0.01, "the `share` of requests that --target-wait lets be blocked")
	flags.IntVar(&s.model.Images, "images", 0, "the `number` of images: the model's (default 50), or the log's most requested")
	flags.IntVar(&s.model.Requests, "requests", 20_000, "the `number` of requests in the Poisson model")
	flags.Float64Var(&s.model.Rate, "rate", 0.5, "`requests` a minute in the Poisson model")
	flags.Float64Var(&s.model.Skew, "skew", 1, "Zipf's `exponent` for popularity in the Poisson model; 0 is uniform")
	durationFlag(cmd, &s.model.MeanDuration, "mean-duration", "the mean of the log-normal durations in the Poisson model")
	flags.StringVar(&s.saveLog, "save-log", "", "write the requests, such as the model's, to this CSV `file`")
	for _, study := range []string{"sweep", "figure"} {
		cmd.MarkFlagsMutuallyExclusive(study, "target-wait", "events")
		cmd.MarkFlagsMutuallyExclusive(study, "save-log")
	}
	return cmd
}

func (s *preloadSimulate) run(cmd *cobra.Command, args []string) error {
	if err := s.sweep.prepare(cmd); err != nil {
		return err
	}
	if err := s.checkFlags(cmd, args); err != nil {
		return err
	}
	policies, err := s.policies(cmd)
	if err != nil {
		return err
	}
	scenario, err := s.scenario(cmd, args)
	if err != nil {
		return err
	}
	if s.sweep.axis != "" {
		return s.sweep.run(cmd, scenario, policies)
	}
	lab, err := scenario.Lab()
	if err != nil {
		return usageError{err}
	}
	if err := writeIfNamed(s.saveLog, func(w io.Writer) error { return requestlog.Write(w, lab.Requests) }); err != nil {
		return err
	}
	switch {
	case s.target.Wait > 0:
		sizes, err := preloadsim.SizeFor(lab, policies, s.target)
		return showStudy(cmd, sizes, err)
	case s.compare || len(policies) > 1:
		comparison, err := preloadsim.Compare(lab, policies)
		return showStudy(cmd, comparison, err)
	}
	return s.runOne(cmd, lab, policies[0], scenario.Log == nil)
}

func (s *preloadSimulate) checkFlags(cmd *cobra.Command, args []string) error {
	given := cmd.Flags().Changed
	if name := firstGiven(cmd, "requests", "rate", "skew", "mean-duration"); len(args) > 0 && name != "" {
		return usagef("--%s belongs to the Poisson model; leave it out, or leave out the log", name)
	}
	switch {
	case given("target-wait") && s.target.Wait == 0:
		return usagef("--target-wait must be above 0")
	case !within(s.target.Blocking, 0, 1):
		return usagef("--max-blocking is a share from 0 to 1")
	case given("images") && s.model.Images < 1:
		return usagef("--images must be at least 1")
	case s.events != "" && (s.compare || strings.Contains(s.settings.Policy, ",")):
		return usagef("--events records one policy; name it with --policy")
	case given("machines"):
	case s.target.Wait > 0:
		s.machines = mostSized
	case len(args) == 0 || s.sweep.axis == preloadsim.MachinesAxis:
		s.machines = paperMachines
	default:
		return usagef("say how many machines the lab has, as in --machines 50")
	}
	return checkFiles(s.inputs(args...), s.events, s.saveLog, s.sweep.plot)
}

// policies returns those that --policy names, or else those that suit the study.
func (s *preloadSimulate) policies(cmd *cobra.Command) (policies []preload.Settings, err error) {
	names := strings.Split(s.settings.Policy, ",")
	chosen := cmd.Flags().Changed("policy") && (len(names) > 1 || !s.compare)
	switch {
	case chosen:
	case s.sweep.axis == preloadsim.ThresholdAxis:
		names = []string{preload.None, preload.OPP4, preload.OPP4 + "-" + preload.TiesRandom}
	case s.sweep.axis != "":
		names = []string{preload.None, preload.OPP1, preload.OPP2, preload.OPP3, preload.OPP4, preload.VCL, preload.Demand}
	case s.compare:
		names = preload.Policies()
	}
	if !chosen && len(names) > 1 && s.settings.Initial != "" {
		names = slices.DeleteFunc(names, func(name string) bool { return name == preload.Demand })
	}
	for _, name := range names {
		settings, err := s.policy(name)
		if err != nil {
			return nil, err
		}
		policies = append(policies, settings)
	}
	return policies, nil
}

func (s *preloadSimulate) scenario(cmd *cobra.Command, args []string) (scenario preloadsim.Scenario, err error) {
	const paperImages = 50
	scenario = preloadsim.Scenario{Machines: s.machines, Model: s.model, TopImages: s.model.Images}
	scenario.Model.Seed = s.settings.Seed
	if s.model.Images == 0 {
		scenario.Model.Images = paperImages
	}
	if scenario.Reservations, err = s.readFiles(cmd, args...); err == nil && len(args) > 0 {
		scenario.Log, err = s.log.readRequests(cmd, args[0])
	}
	scenario.LoadTimes = s.loadTimes
	if scenario.Log != nil {
		s.noteUnusedLoadTimes(cmd, preloadsim.ImageNames(scenario.Log, scenario.Reservations))
	}
	return scenario, err
}

func (s *preloadSimulate) runOne(cmd *cobra.Command, lab preloadsim.Lab, settings preload.Settings, poisson bool) (err error) {
	var outcome preloadsim.Outcome
	simulate := func(emit func(preload.Event)) (err error) {
		outcome.Result, err = preloadsim.Simulate(lab, settings, emit)
		return err
	}
	if s.events == "" {
		err = simulate(nil)
	} else {
		err = fileio.Write(s.events, func(w io.Writer) error { return requestlog.WriteEvents(w, simulate) })
	}
	if err != nil {
		return err
	}
	if poisson {
		outcome.ErlangB = lab.ErlangB(settings)
	}
	return show(cmd, outcome, outcome.Describe)
}

// paperFigures gives the flags that draw each of the paper's figures. In figure 5
// a load grows from 12 minutes with one image to 45 with fifty.
var paperFigures = map[int][][2]string{
	3: {{"sweep", "machines"}, {"by-utilisation", "true"}},
	4: {{"sweep", "rate"}, {"by-utilisation", "true"}},
	5: {{"sweep", "images"}, {"load-growth", "40.408163s"}},
	6: {{"sweep", "k"}, {"load-time", "45m"}},
}

// preloadSweep is the part of simulate that varies one quantity.
type preloadSweep struct {
	spec, plot    string
	figure        int
	byUtilisation bool

	axis   preloadsim.Axis
	values []float64
}

func (s *preloadSweep) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.spec, "sweep", "", "vary this `quantity`: machines, images, k or rate, with values if you like, as in k=1,2,4 or machines=20:100:10")
	flags.IntVar(&s.figure, "figure", 0, "sweep as in the figure with this `number`, 3 to 6, of Boloor et al. (2008)")
	flags.StringVar(&s.plot, "plot", "", "draw the sweep to this .png or .svg `file`")
	flags.BoolVar(&s.byUtilisation, "by-utilisation", false, "draw the sweep against utilisation")
}

// prepare reads the sweep's flags. A figure sets those that were not given.
func (s *preloadSweep) prepare(cmd *cobra.Command) (err error) {
	flags := cmd.Flags()
	if flags.Changed("figure") && paperFigures[s.figure] == nil {
		return usagef("--figure is 3, 4, 5 or 6")
	}
	for _, flag := range paperFigures[s.figure] {
		if !flags.Changed(flag[0]) {
			if err := flags.Set(flag[0], flag[1]); err != nil {
				return err
			}
		}
	}
	if !flags.Changed("sweep") {
		if s.plot != "" || s.byUtilisation {
			return usagef("--plot and --by-utilisation go with --sweep or --figure")
		}
		return nil
	}
	if s.axis, s.values, err = preloadsim.ParseSweep(s.spec); err != nil {
		return usageError{err}
	}
	return checkPlot(s.plot)
}

func (s *preloadSweep) run(cmd *cobra.Command, scenario preloadsim.Scenario, policies []preload.Settings) error {
	progress := report.NewProgress(cmd.ErrOrStderr(), "Sweeping")
	result, err := preloadsim.RunSweep(scenario, policies, s.axis, s.values, progress.Set)
	progress.Clear()
	if err != nil {
		return usageError{err}
	}
	picture := drawing.SweepPlot{Title: "Waiting for an image: lower is better", Across: s.axis.Heading(), Points: result.Points}
	if scenario.Log == nil {
		picture.Title += " (generated requests)"
	}
	if s.byUtilisation {
		picture.ByUtilisation, picture.Across = true, "Utilisation (varied through "+strings.ToLower(picture.Across)+")"
	}
	if err := writePlot(s.plot, picture.Write); err != nil {
		return err
	}
	return show(cmd, result, result.Describe)
}
