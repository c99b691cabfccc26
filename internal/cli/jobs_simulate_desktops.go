package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sublet/internal/format/report"
	"sublet/internal/model/policy"
	"sublet/internal/study/batchsim"
	"sublet/internal/study/simreport"
)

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
