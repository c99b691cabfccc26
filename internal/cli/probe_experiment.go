package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format/report"
	"sublet/internal/host/hardware"
	"sublet/internal/study/probe"
)

type experimentCommand struct {
	probe.Experiment
	first         int
	picture, runs string
}

func newProbeExperiment() *cobra.Command {
	e := experimentCommand{Experiment: probe.Experiment{Length: 230 * time.Second, Work: 400 * time.Millisecond}}
	cmd := &cobra.Command{
		Use:   "experiment",
		Short: "Run the test application under load, and see what predicts its run time",
		Long: `experiment draws a load, measures it, and runs the test application at each size; then it
draws another. Each run is predicted by lines fitted to earlier rounds only. It keeps up to
four cores busy, and needs Linux and a machine with nothing else to do.`,
		Example: "  sublet probe experiment --plot loadline.png --runs runs.csv",
		RunE:    e.run,
	}
	flags := cmd.Flags()
	durationFlag(cmd, &e.Length, "for", "stop after this long")
	flags.IntVar(&e.Rounds, "rounds", 1000, "stop after this many rounds")
	flags.IntVar(&e.first, "fit-first", 10, "how many `rounds` are fitted before any is predicted")
	flags.IntSliceVar(&e.Processes, "processes", []int{1, 2, 3, 4}, "the sizes of the application")
	durationFlag(cmd, &e.Work, "work", "the computing in a run, shared among its processes")
	flags.IntVar(&e.MaxLoad, "max-load", 3, "the most generator processes for each core")
	durationFlag(cmd, &e.Pause, "cpu-pause", "each generator's pause after 20 ms of computing")
	flags.BoolVar(&e.Pinned, "pin", true, "let each core stand for a machine; false makes one machine of them all")
	flags.Uint64Var(&e.Seed, "seed", 1, "the seed of the loads")
	flags.StringVar(&e.picture, "plot", "", "draw the runs and their lines in this PNG or SVG `file`")
	flags.StringVar(&e.runs, "runs", "", "write the runs to this CSV `file`, which \"jobs loadline\" reads")
	return withJSON(cmd)
}

func (e *experimentCommand) check() error {
	const mostProcesses, mostLoad = 16, 8
	slices.Sort(e.Processes)
	e.Processes = slices.Compact(e.Processes)
	ranges := []intRange{{"fit-first", e.first, 2, 999}, {"rounds", e.Rounds, e.first + 1, 1000}, {"max-load", e.MaxLoad, 1, mostLoad}}
	for _, processes := range e.Processes {
		ranges = append(ranges, intRange{"processes", processes, 1, mostProcesses})
	}
	if err := checkRanges(ranges...); err != nil {
		return err
	}
	if e.Length == 0 || e.Length > probe.MaxLoadLength || e.Work == 0 || e.Work > e.Length {
		return usagef("--for is above zero and up to 24h, and --work is above zero and less than that")
	}
	// A mistyped folder should not cost the minutes of an experiment.
	for _, path := range []string{e.runs, e.picture} {
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return usagef("cannot write %s: there is no folder %s", path, filepath.Dir(path))
		}
	}
	return cmp.Or(checkPlot(e.picture), checkFiles(nil, e.runs, e.picture))
}

func (e *experimentCommand) run(cmd *cobra.Command, _ []string) error {
	if err := e.check(); err != nil {
		return err
	}
	if load := hardware.Read().Load; load != nil && load.One > 0.5 {
		note(cmd, "The load average is %.2f already. Other work that comes and goes will spoil the predictions.", load.One)
	}
	ctx, stop := untilInterrupted(cmd)
	progress := report.NewProgress(cmd.ErrOrStderr(), "Experimenting")
	rounds, err := e.Run(ctx, progress.Set)
	progress.Clear()
	stop()
	if len(rounds) > 0 {
		err = errors.Join(err, writeIfNamed(e.runs, func(w io.Writer) error { return probe.WriteRounds(w, rounds) }))
	}
	if err != nil {
		return err
	}
	if len(rounds) <= e.first {
		return fmt.Errorf("there was time for %s, and the first %d are only fitted; give a longer --for, or less --work", report.Count(len(rounds), "round"), e.first)
	}
	findings := probe.Evaluate(rounds, e.first)
	return errors.Join(showReport(cmd, findings), writePlot(e.picture, findings.Plot().Write))
}
