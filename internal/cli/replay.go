package cli

import (
	"cmp"
	"io"

	"github.com/spf13/cobra"

	"sublet/internal/format/report"
	"sublet/internal/model/lease"
	"sublet/internal/model/policy"
	"sublet/internal/study/drawing"
)

type replayCommand struct {
	stateDir, leases, plot string
	harvest                float64
	compare                bool
	source                 traceFlags
	lending                policyFlags
	output

	trial    lease.Trial
	progress *report.Progress
	curves   []drawing.Curve
}

func newReplay() *cobra.Command {
	var r replayCommand
	cmd := &cobra.Command{
		Use:   "replay [TRACE]",
		Short: "Show what a policy would have lent, and whom it would have disturbed",
		Long: `replay drives the agent's own state machine through a trace, or through this machine's
history if you name none. Each machine's first 14 days are learned from, and not scored.

Any policy can avoid owners by lending less, so it is judged against the plain timeout
that lends just as much.`,
		Example: `  sublet replay
  sublet replay lab.csv.gz --gaps lab.gaps.csv --tz America/New_York --harvest 83
  sublet replay lab.csv.gz --harvest 83 --compare --plot lab.png
  sublet replay lab.csv.gz --harvest 83 --newcomer 3 --head-start --advice`,
		Args: cobra.MaximumNArgs(1),
		RunE: r.run,
	}
	stateDirFlag(cmd, &r.stateDir)
	r.source.register(cmd)
	r.lending.register(cmd)
	r.register(cmd)
	flags := cmd.Flags()
	flags.Float64Var(&r.harvest, "harvest", 0, "turn the policy's knob until it lends this `percent` of the owners' time away")
	flags.BoolVar(&r.lending.settings.Solo, "solo", false, "give each machine only its own history, as an agent with no hub has")
	flags.BoolVar(&r.lending.settings.Advice, "advice", false, "as --solo, with a hub's advice on what each room is doing")
	flags.BoolVar(&r.lending.settings.HeadStart, "head-start", false, "as --solo, with a hub's head start from each room's habits")
	flags.IntVar(&r.lending.settings.NewcomerDays, "newcomer", 0, "as --solo, but replace each machine by a new one every 45 days, and score its first `days`")
	flags.BoolVar(&r.compare, "compare", false, "show every policy, at --harvest or else at this policy's harvest")
	flags.StringVar(&r.leases, "leases", "", "write the leases to this CSV `file`")
	flags.StringVar(&r.plot, "plot", "", "draw harvest against returns disturbed, and a week of leases, in this PNG or SVG `file`")
	return cmd
}

func (r *replayCommand) run(cmd *cobra.Command, args []string) error {
	if err := r.prepare(cmd, args); err != nil {
		return err
	}
	target := r.harvest / 100
	chosen := r.try(r.lending.settings, target)
	summaries := []replaySummary{summarise(r.trial.Trace, chosen, target)}
	if r.compare && chosen.Score.Returns > 0 {
		target = cmp.Or(target, chosen.Score.Harvest())
		for _, name := range policy.Names() {
			if rival := r.lending.settings; name != rival.Name {
				rival.Name = name
				summaries = append(summaries, summarise(r.trial.Trace, r.try(rival, target), target))
			}
		}
	} else if r.plot != "" && chosen.Settings.Name != "timeout" && chosen.Score.Returns > 0 {
		// A curve says little without the yardstick beside it.
		plain := r.lending.settings
		plain.Name, plain.Calendar = "timeout", nil
		r.try(plain, chosen.Score.Harvest())
	}
	r.progress.Clear()
	if err := r.writeFiles(chosen); err != nil {
		return err
	}
	if r.compare {
		return r.print(cmd, comparison{summaries}, comparison{summaries}.describe)
	}
	return r.print(cmd, summaries[0], summaries[0].describe)
}

func (r *replayCommand) prepare(cmd *cobra.Command, args []string) error {
	if percent := r.harvest >= 1 && r.harvest <= 100; cmd.Flags().Changed("harvest") && !percent {
		return usagef("--harvest: %v is not a percentage from 1 to 100, such as 83", r.harvest)
	}
	if cmd.Flags().Changed("harvest") && cmd.Flags().Changed("cost") {
		return usagef("--harvest searches for the cost, so give only one of --harvest and --cost")
	}
	inputs := append(r.source.files(args, r.stateDir), r.lending.files()...)
	if err := cmp.Or(checkFiles(inputs, r.leases, r.plot), checkPlot(r.plot)); err != nil {
		return err
	}
	if err := r.lending.load(cmd); err != nil {
		return err
	}
	if err := r.checkHubFlags(cmd); err != nil {
		return err
	}
	trace, zone, err := r.source.readOrOwn(cmd, args, r.stateDir)
	if err != nil {
		return err
	}
	settings := &r.lending.settings
	settings.Zone, settings.Solo = zone, settings.Solo || len(args) == 0
	if read := r.lending.calendarReader(cmd, zone); read != nil {
		window := trace.Extent()
		window.End = window.End.Add(policy.MaxLead)
		if settings.Calendar, err = read(window); err != nil {
			return err
		}
	}
	r.progress = report.NewProgress(cmd.ErrOrStderr(), "")
	r.trial = lease.Trial{
		Trace: trace, Lead: cmp.Or(r.lending.lead, lease.DisturbWindow), MaxDisturbed: r.lending.maxDisturbed,
		Progress: func(done, total int) { r.progress.Set(int64(done), int64(total)) },
	}
	return nil
}

// checkHubFlags refuses what would be silently ignored, or unfairly compared.
func (r *replayCommand) checkHubFlags(cmd *cobra.Command) error {
	s := r.lending.settings
	switch {
	case cmd.Flags().Changed("newcomer") && s.NewcomerDays == 0:
		return usagef("--newcomer: 0 is not a number of days from 1 to %d", policy.MaxNewcomerDays)
	case s.Name != "hazard" && (s.Advice || s.HeadStart || s.NewcomerDays > 0):
		return usagef("--advice, --head-start and --newcomer are for --policy hazard only")
	case s.NewcomerDays > 0 && (r.compare || r.plot != ""):
		return usagef("--newcomer cannot go with --compare or --plot, whose other policies would keep their history")
	}
	return nil
}

// try replays one policy, at the target harvest unless that is zero, and adds
// its curve to the plot if one is wanted.
func (r *replayCommand) try(settings policy.Settings, target float64) (result lease.Result) {
	r.progress.Label("Replaying " + settings.Name)
	if target == 0 && r.plot == "" {
		return r.trial.Run(settings)
	}
	tuner := r.trial.NewTuner(settings)
	r.progress.Label("Trying settings of " + settings.Name)
	if target == 0 {
		result = tuner.Run(settings)
	} else {
		result = tuner.Reach(target)
	}
	if r.plot != "" && result.Score.Returns > 0 {
		r.curves = append(r.curves, curveOf(tuner, result))
	}
	return result
}

func (r *replayCommand) writeFiles(chosen lease.Result) error {
	if r.leases != "" {
		if err := writeSpans(r.leases, chosen.Leases, chosen.Settings.Zone); err != nil {
			return err
		}
	}
	return writePlot(r.plot, func(w io.Writer, kind string) error { return plotOf(r.trial.Trace, chosen, r.curves).Write(w, kind) })
}
