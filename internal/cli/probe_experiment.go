package cli

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format"
	"sublet/internal/format/report"
	"sublet/internal/host/hardware"
	"sublet/internal/study/drawing"
	"sublet/internal/study/probe"
)

type experimentFlags struct {
	probe.Experiment
	first         int
	picture, runs string
}

func newProbeExperiment() *cobra.Command {
	var (
		f   = experimentFlags{Experiment: probe.Experiment{Length: 230 * time.Second, Work: 400 * time.Millisecond}}
		out output
	)
	cmd := &cobra.Command{
		Use:   "experiment",
		Short: "Run the test application under load, and see what predicts its run time",
		Long: `experiment draws a load, measures it, and runs the test application at each size; then it
draws another. Each run is predicted by lines fitted to earlier rounds only. It keeps up to
four cores busy, and needs Linux and a machine with nothing else to do.`,
		Example: "  sublet probe experiment --plot loadline.png --runs runs.csv",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.check(); err != nil {
				return err
			}
			rounds, err := f.run(cmd)
			if len(rounds) > 0 && f.runs != "" {
				err = errors.Join(err, format.Write(f.runs, func(w io.Writer) error { return writeRounds(w, rounds) }))
			}
			if err != nil {
				return err
			}
			if len(rounds) <= f.first {
				return fmt.Errorf("there was time for %s, and the first %d are only fitted; give a longer --for, or less --work", report.Count(len(rounds), "round"), f.first)
			}
			findings := probe.Conclude(rounds, f.first)
			err = out.print(cmd, findings, func(w io.Writer) error { return describeFindings(w, findings) })
			return errors.Join(err, writePlot(f.picture, findingPanels(findings).Write))
		},
	}
	flags := cmd.Flags()
	durationFlag(cmd, &f.Length, "for", "stop after this long")
	flags.IntVar(&f.Rounds, "rounds", 1000, "stop after this many rounds")
	flags.IntVar(&f.first, "fit-first", 10, "how many `rounds` are fitted before any is predicted")
	flags.IntSliceVar(&f.Processes, "processes", []int{1, 2, 3, 4}, "the sizes of the application")
	durationFlag(cmd, &f.Work, "work", "the computing in a run, shared among its processes")
	flags.IntVar(&f.MaxLoad, "max-load", 3, "the most generator processes for each core")
	durationFlag(cmd, &f.Pause, "cpu-pause", "each generator's pause after 20 ms of computing")
	flags.BoolVar(&f.Pinned, "pin", true, "let each core stand for a machine; false makes one machine of them all")
	flags.Uint64Var(&f.Seed, "seed", 1, "the seed of the loads")
	flags.StringVar(&f.picture, "plot", "", "draw the runs and their lines in this PNG or SVG `file`")
	flags.StringVar(&f.runs, "runs", "", "write the runs to this CSV `file`, which \"jobs loadline\" reads")
	out.register(cmd)
	return cmd
}

func (f *experimentFlags) check() error {
	const mostProcesses, mostLoad = 16, 8
	slices.Sort(f.Processes)
	f.Processes = slices.Compact(f.Processes)
	ranges := []intRange{{"fit-first", f.first, 2, 999}, {"rounds", f.Rounds, f.first + 1, 1000}, {"max-load", f.MaxLoad, 1, mostLoad}}
	for _, processes := range f.Processes {
		ranges = append(ranges, intRange{"processes", processes, 1, mostProcesses})
	}
	if err := checkRanges(ranges...); err != nil {
		return err
	}
	if f.Length == 0 || f.Length > probe.MaxLoadLength || f.Work == 0 || f.Work > f.Length {
		return usagef("--for is above zero and up to 24h, and --work is above zero and less than that")
	}
	// A mistyped folder should not cost the minutes of an experiment.
	for _, path := range []string{f.runs, f.picture} {
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return usagef("cannot write %s: there is no folder %s", path, filepath.Dir(path))
		}
	}
	return cmp.Or(checkPlot(f.picture), checkFiles(nil, f.runs, f.picture))
}

func (f *experimentFlags) run(cmd *cobra.Command) (rounds []probe.Round, err error) {
	if f.Worker, err = localWorker(); err != nil {
		return nil, err
	}
	if load := hardware.Read().Load; load != nil && load.One > 0.5 {
		note(cmd, "The load average is %.2f already. Other work that comes and goes will spoil the predictions.", load.One)
	}
	ctx, stop := untilInterrupted(cmd, 0)
	defer stop()
	progress, start := report.NewProgress(cmd.ErrOrStderr(), "Experimenting"), time.Now()
	defer progress.Clear()
	return f.Run(ctx, func(rounds int) {
		progress.Set(max(int64(100*time.Since(start).Seconds()/f.Length.Seconds()), int64(100*rounds/f.Rounds)), 100)
	})
}

func writeRounds(w io.Writer, rounds []probe.Round) error {
	measures := probe.Measures()
	measures = measures[:len(measures)-1]
	rows := [][]string{{"round", "processes", "seconds"}}
	for _, measure := range measures {
		rows[0] = append(rows[0], measure.Name)
	}
	for i, round := range rounds {
		for _, run := range round.Runs {
			row := []string{strconv.Itoa(i + 1), strconv.Itoa(run.Processes), probeFigure(&run.Seconds, 6)}
			for _, measure := range measures {
				row = append(row, probeFigure(new(measure.Of(run)), 4))
			}
			rows = append(rows, row)
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func describeFindings(w io.Writer, f probe.Findings) error {
	sizes := f.Measures[0].Sizes
	fmt.Fprintf(w, "%s. Of %s at each size, the share predicted within 10%% (and R² of all runs):\n\n",
		report.Count(f.Rounds, "round"), report.Count(sizes[0].Runs, "unseen run"))
	table := report.Table{{"Predicted from"}}
	for _, size := range sizes {
		table[0] = append(table[0], report.Count(size.Processes, "process"))
	}
	table[0] = append(table[0], "All", "Mean error", "Predicts")
	for i, measure := range f.Measures {
		row := []string{measure.Label}
		for _, size := range measure.Sizes {
			row = append(row, fmt.Sprintf("%.0f%% (%.2f)", 100*size.Within, size.R2))
		}
		verdict := "no"
		if measure.Predicts {
			verdict = "yes"
		} else if i == len(f.Measures)-1 {
			verdict = ""
		}
		table.Add(append(row, report.Percent(measure.Within), report.Percent(measure.MeanError), verdict)...)
	}
	if err := table.Write(w); err != nil {
		return err
	}
	fmt.Fprintln(w, "\nA measure predicts if it at least halves the error of the mean. A run's own ratio is known only after it.")
	if f.Uneven > 0 {
		fmt.Fprintf(w, "In %s one machine was clearly the most loaded. It had the highest ratio in %d, and the slowest computing in %d.\n",
			report.Count(f.Uneven, "run"), f.HighestRatioThere, f.LimitingThere)
	}
	_, err := fmt.Fprintf(w, "A job half as long, from its class and one run: %s within 10%% with the class's slope, %s with the slope scaled.\n",
		report.Percent(f.Shifted.Within), report.Percent(f.Scaled.Within))
	return err
}

// findingPanels has a row for each measure but the baseline, and a column for each size.
func findingPanels(f probe.Findings) drawing.LinePlot {
	var rows drawing.LinePlot
	for _, measure := range f.Measures[:len(f.Measures)-1] {
		var row []drawing.LinePanel
		for _, size := range measure.Sizes {
			title := fmt.Sprintf("%s: %.0f%% of unseen runs within 10%%", report.Count(size.Processes, "process"), 100*size.Within)
			row = append(row, drawing.LinePanel{Title: title, Measure: measure.Label, Points: size.Points})
		}
		rows = append(rows, row)
	}
	return rows
}
