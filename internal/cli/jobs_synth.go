package cli

import (
	"cmp"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"sublet/internal/format"
	"sublet/internal/format/report"
	"sublet/internal/study/synth"
)

type synthCommand struct {
	ensemble synth.Ensemble
	plot     string
	source   inputFlags
}

func newJobsSynth() *cobra.Command {
	var s synthCommand
	cmd := &cobra.Command{
		Use:   "synth LOG -o DIR",
		Short: "Draw synthetic workloads that are statistically like a job log",
		Long: `One log is one sample of what might have happened. synth draws an ensemble of others, with
the same classes of job, daily and weekly cycle, and bursts of users' jobs. It writes each
member to DIR in the Standard Workload Format, and prints how like the log they are.

The same log, flags and seed give the same bytes. Members drawn in pairs offset each other's
errors, so an even --count is best.`,
		Example: `  sublet jobs synth cluster.swf.gz -o ensemble
  sublet jobs synth cluster.swf.gz --count 10 --seed 7 --compare --plot densities.png -o ensemble
  sublet jobs synth cluster.swf.gz --days 90 --load 1.2 -o next-term`,
		RunE: s.run,
	}
	s.source.register(cmd, format.JobLog)
	withJSON(cmd)
	flags, e := cmd.Flags(), &s.ensemble
	flags.StringVarP(&e.Folder, "output", "o", "", "write the members to this `folder`, as member-01.swf and so on")
	flags.IntVar(&e.Members, "count", synth.EnsembleSize, "the `number` of members")
	flags.Uint64Var(&e.Seed, "seed", 1, "the `number` that fixes every random choice")
	flags.StringVar((*string)(&e.Method), "model", string(synth.FilteredKernel), "how densities are estimated: kernel (filtered), plain-kernel or gaussian")
	flags.IntVar(&e.Scale.Days, "days", 0, "the `length` of each member (default: as long as the log)")
	flags.Float64Var(&e.Scale.Load, "load", 1, "multiply the rate at which jobs come by this `factor`")
	flags.BoolVar(&e.Compare, "compare", false, "also draw the Gaussian baseline, and show its errors")
	flags.StringVar(&s.plot, "plot", "", "draw real against synthetic densities in this PNG or SVG `file`")
	return cmd
}

func (s *synthCommand) run(cmd *cobra.Command, args []string) error {
	if err := s.check(cmd, args); err != nil {
		return err
	}
	log, err := s.source.readJobs(cmd, args[0])
	if err != nil {
		return err
	}
	result, err := s.ensemble.Write(inputName(args[0]), log, report.NewProgress(cmd.ErrOrStderr(), ""))
	if _, wrong := errors.AsType[synth.ScaleError](err); wrong {
		return usageError{err}
	}
	if err != nil {
		return err
	}
	if len(result.Strays) > 0 {
		note(cmd, "The folder also holds members of an earlier ensemble: %s.", report.Some(result.Strays))
	}
	if err := writePlot(s.plot, result.Plot().Write); err != nil {
		return err
	}
	return showReport(cmd, result)
}

func (s *synthCommand) check(cmd *cobra.Command, inputs []string) error {
	e := s.ensemble
	switch {
	case e.Folder == "":
		return usagef("name a folder for the members with -o")
	case !slices.Contains([]synth.Method{synth.FilteredKernel, synth.PlainKernel, synth.Gaussian}, e.Method):
		return usagef("--model: there is no model %q; choose kernel, plain-kernel or gaussian", e.Method)
	case e.Compare && e.Method == synth.Gaussian:
		return usagef("--compare sets a kernel model beside the Gaussian, so leave out --model gaussian")
	case e.Members < 1 || e.Members > synth.MaxMembers:
		return usagef("--count must be from 1 to %d", synth.MaxMembers)
	case cmd.Flags().Changed("days") && (e.Scale.Days < 1 || e.Scale.Days > synth.MaxDays):
		return usagef("--days must be from 1 to %d", synth.MaxDays)
	case !within(e.Scale.Load, synth.MinLoad, synth.MaxLoad):
		return usagef("--load must be from %v to %v; 1.2 is a fifth more jobs than the log has", synth.MinLoad, synth.MaxLoad)
	}
	return cmp.Or(checkPlot(s.plot), keepInputs(inputs, append(e.Files(), s.plot)...), keepOthers(synth.Mark, e.Files()...))
}
