package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sublet/internal/format"
	"sublet/internal/format/report"
	"sublet/internal/model/policy"
	"sublet/internal/model/timeline"
	"sublet/internal/study/batchsim"
	"sublet/internal/study/simreport"
	"sublet/internal/study/synth"
)

type simulateCommand struct {
	study       batchsim.Study
	draws       batchsim.Draws
	waits, page string
	source      inputFlags
	desktops    desktopFlags
}

func newJobsSimulate() *cobra.Command {
	s := simulateCommand{study: batchsim.Study{Deadline: timeline.Day}}
	cmd := &cobra.Command{
		Use:   "simulate LOG",
		Short: "Replay a job log on a simulated cluster, alone or with borrowed desktops",
		Long: `simulate queues a log's jobs on a cluster, and reports wait, turnaround, bounded slowdown
and utilisation. Jobs that cannot be simulated are counted.

With --ensemble it does the same for workloads that are statistically like the log, which
gives a range and a risk. With --desktops, waiting jobs that fit one desktop move there
while it is lent. The leases are those of sublet replay, whose flags apply here too; its
--policy is --lend-policy, and its --tz is --desktop-tz.`,
		Example: `  sublet jobs simulate jobs.swf.gz --procs 100 --policy easy++ --waits waits.csv
  sublet jobs simulate jobs.swf.gz --ensemble 20 --deadline 12h
  sublet jobs simulate jobs.swf.gz --desktops lab.csv.gz --desktop-cores 8 --desktop-memory 16G --report lab.html`,
		RunE: s.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.IntVar(&s.study.Procs, "procs", 0, "the cluster has `N` processors (default: as many as the log says)")
	flags.StringVar((*string)(&s.study.Policy), "policy", string(batchsim.EASY), "`name` of the scheduling policy: "+spell(batchsim.Policies()))
	flags.StringVar((*string)(&s.study.NoRequest), "missing-request", string(batchsim.RequestRun),
		"`rule` for a job with no requested time: run (it requests its run time), longest (the log's longest) or skip")
	durationFlag(cmd, &s.study.Deadline, "deadline", "report the risk that a job's turnaround is longer than this")
	flags.Float64Var(&s.study.Power.ClusterProc, "cluster-watts", 10, "the `watts` that a busy processor of the cluster adds")
	s.source.register(cmd, format.JobLog)
	withJSON(cmd)
	flags.StringVar(&s.waits, "waits", "", "write each job's wait to this CSV `file`")
	flags.StringVar(&s.page, "report", "", "write a self-contained page with charts to this HTML `file`")
	flags.IntVar(&s.draws.Members, "ensemble", 0, "also simulate `N` workloads that are like the log")
	flags.Uint64Var(&s.draws.Seed, "seed", 1, "the same `number` draws the same ensemble")
	flags.Float64Var(&s.draws.Load, "load", 1, "the ensemble's jobs come this `factor` times as often as the log's")
	s.desktops.register(cmd, &s.study.Power)
	return cmd
}

func (s *simulateCommand) run(cmd *cobra.Command, args []string) error {
	inputs := append(s.desktops.inputs(), args[0])
	if err := cmp.Or(s.check(cmd), s.desktops.check(cmd), checkFiles(inputs, s.waits, s.page)); err != nil {
		return err
	}
	log, err := s.source.readJobs(cmd, args[0])
	if err != nil {
		return err
	}
	result := simreport.Report{LogName: inputName(args[0]), TraceName: inputName(s.desktops.trace), Study: s.study}
	if result.Study.Procs = cmp.Or(s.study.Procs, log.Procs); result.Study.Procs == 0 {
		return usagef("%s does not say how many processors the cluster has; give --procs", result.LogName)
	}
	if err := s.desktops.lend(cmd, &result); err != nil {
		return err
	}
	progress := report.NewProgress(cmd.ErrOrStderr(), "Simulating the ensemble")
	s.draws.Progress = progress.Set
	err = result.Run(&log, s.draws)
	progress.Clear()
	if err != nil {
		return fmt.Errorf("%s: %w", result.LogName, err)
	}
	if err := writeIfNamed(s.waits, result.Result.WriteWaits); err != nil {
		return err
	}
	if err := writeIfNamed(s.page, result.WriteHTML); err != nil {
		return err
	}
	return showReport(cmd, result)
}

func (s *simulateCommand) check(cmd *cobra.Command) error {
	rules := []batchsim.NoRequest{batchsim.RequestRun, batchsim.RequestLongest, batchsim.RequestSkip}
	s.study.Policy = batchsim.Policy(strings.ToLower(string(s.study.Policy)))
	switch given, power := cmd.Flags().Changed, s.study.Power; {
	case given("procs") && (s.study.Procs < 1 || s.study.Procs > batchsim.MaxProcs):
		return usagef("--procs: %d is not from 1 to %d", s.study.Procs, batchsim.MaxProcs)
	case !slices.Contains(batchsim.Policies(), s.study.Policy):
		return usagef("--policy: there is no scheduling policy %q; choose from %s (desktops are lent by --lend-policy)",
			s.study.Policy, spell(batchsim.Policies()))
	case !slices.Contains(rules, s.study.NoRequest):
		return usagef("--missing-request: there is no rule %q; choose from %s", s.study.NoRequest, spell(rules))
	case given("ensemble") && (s.draws.Members < 1 || s.draws.Members > synth.MaxMembers):
		return usagef("--ensemble: %d is not from 1 to %d", s.draws.Members, synth.MaxMembers)
	case given("load") && s.draws.Members == 0:
		return usagef("--load goes with --ensemble N, since the log itself is simulated as it is")
	case !within(s.draws.Load, synth.MinLoad, synth.MaxLoad):
		return usagef("--load: %v is not from %v to %v", s.draws.Load, synth.MinLoad, synth.MaxLoad)
	case !within(power.ClusterProc, 0, maxWatts) || !within(power.DesktopCore, 0, maxWatts) || !within(power.DesktopAwake, 0, maxWatts):
		return usagef("--cluster-watts, --desktop-core-watts and --desktop-awake-watts must be from 0 to %d", maxWatts)
	}
	return nil
}

// The limits on what a desktop is said to be.
const (
	minDesktopSpeed, maxDesktopSpeed = 0.01, 1000.0
	maxDesktopCores                  = 1 << 16
	maxWatts                         = 100_000
)

// desktopFlags say which desktops are borrowed, and on what terms.
type desktopFlags struct {
	trace, onReclaim string
	pool             batchsim.Pool
	// replay holds the flags of sublet replay, and makes the leases as it does.
	replay replayCommand
	// names are those of the flags that mean nothing without a trace.
	names []string
}

// register must follow the command's other flags, whose names it avoids.
func (d *desktopFlags) register(cmd *cobra.Command, power *batchsim.Power) {
	cmd.Flags().StringVar(&d.trace, "desktops", "", "borrow the machines of this `trace` while their owners are away")
	var own cobra.Command
	d.replay.source.register(&own)
	d.replay.lending.register(&own)
	flags := own.Flags()
	d.pool.MemoryBytes = 8 << 30
	flags.Float64Var(&d.replay.harvest, "harvest", 0, "turn the lending policy's knob until it lends this `percent` of the owners' time away")
	flags.IntVar(&d.pool.Cores, "desktop-cores", 4, "each desktop has `N` cores")
	flags.Var(funcValue{"size", report.Bytes(d.pool.MemoryBytes), d.setMemory}, "desktop-memory", "the memory that each desktop has for jobs")
	flags.Float64Var(&d.pool.Speed, "desktop-speed", 1, "a desktop's core is this `factor` times as fast as a processor of the cluster")
	durationFlag(&own, &d.pool.Longest, "desktop-longest", "keep a job on the cluster if it is expected to run for longer than this (default: no limit)")
	flags.StringVar(&d.onReclaim, "on-reclaim", "freeze", "`what` becomes of a reclaimed job: freeze, or restart on the cluster")
	durationFlag(&own, &d.pool.RestartAfter, "restart-after", "restart a job that has been frozen for this long (default: never)")
	flags.Float64Var(&power.DesktopCore, "desktop-core-watts", 12, "the `watts` that a desktop's busy core adds")
	flags.Float64Var(&power.DesktopAwake, "desktop-awake-watts", 30, "the `watts` of a desktop that a job keeps from sleeping; 0 if it never sleeps")
	flags.VisitAll(func(flag *pflag.Flag) {
		// This machine's own settings say nothing about the desktops in a trace.
		flag.Annotations = nil
		if flag.Name == "policy" {
			flag.Name, flag.Usage = "lend-policy", "`name` of the policy that lends the desktops: "+strings.Join(policy.Names(), ", ")
		} else if cmd.Flags().Lookup(flag.Name) != nil {
			flag.Name = "desktop-" + flag.Name
		}
		cmd.Flags().AddFlag(flag)
		d.names = append(d.names, flag.Name)
	})
}

func (d *desktopFlags) check(cmd *cobra.Command) error {
	if name := firstGiven(cmd, d.names...); name != "" && d.trace == "" {
		return usagef("--%s goes with --desktops TRACE", name)
	}
	d.pool.Restart = d.onReclaim == "restart"
	switch name := d.replay.lending.settings.Name; {
	case !slices.Contains(policy.Names(), name):
		return usagef("--lend-policy: there is no lending policy %q; choose from %s", name, spell(policy.Names()))
	case d.pool.Cores < 1 || d.pool.Cores > maxDesktopCores:
		return usagef("--desktop-cores: %d is not from 1 to %d", d.pool.Cores, maxDesktopCores)
	case !within(d.pool.Speed, minDesktopSpeed, maxDesktopSpeed):
		return usagef("--desktop-speed: %v is not from %v to %v", d.pool.Speed, minDesktopSpeed, maxDesktopSpeed)
	case !d.pool.Restart && d.onReclaim != "freeze":
		return usagef("--on-reclaim: %q is neither freeze nor restart", d.onReclaim)
	case d.pool.Restart && d.pool.RestartAfter > 0:
		return usagef("--restart-after goes with --on-reclaim freeze")
	}
	if cmd.Flags().Changed("restart-after") && d.pool.RestartAfter == 0 {
		d.pool.Restart = true
	}
	return nil
}

// inputs lists the files that the flags name.
func (d *desktopFlags) inputs() []string {
	return append(d.replay.lending.files(), d.trace, d.replay.source.gaps)
}

// lend replays the trace, if there is one, and adds its desktops to the study.
func (d *desktopFlags) lend(cmd *cobra.Command, to *simreport.Report) error {
	if d.trace == "" {
		return nil
	}
	r := &d.replay
	if err := r.prepare(cmd, []string{d.trace}); err != nil {
		return err
	}
	lent := r.trial.Try(r.lending.settings, r.harvest/100)
	r.progress.Clear()
	if err := to.Borrow(d.pool, d.onReclaim, lent); err != nil {
		return fmt.Errorf("%s: %w", d.trace, err)
	}
	return nil
}

// setMemory reads a size, in which a bare M, G or T is a power of 1024.
func (d *desktopFlags) setMemory(text string) error {
	if strings.TrimRight(text, "kKmMgGtT") != text {
		text += "iB"
	}
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes < 1<<20 || bytes > 1<<50 || strings.Contains(text, ",") {
		return errors.New("write a size from 1M to 1024T with its unit, like 16G")
	}
	d.pool.MemoryBytes = int64(bytes)
	return nil
}
