package cli

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"sublet/internal/format/fileio"
	"sublet/internal/format/loadlog"
	"sublet/internal/format/table"
	"sublet/internal/model/cpuload"
	"sublet/internal/study/drawing"
	"sublet/internal/study/loadline"
)

type loadlineCommand struct {
	question    loadline.Question
	load, ratio float64
	on, spare   []string
	plot        string
}

func newJobsLoadline() *cobra.Command {
	var l loadlineCommand
	cmd := &cobra.Command{
		Use:   "loadline RUNS.csv",
		Short: "Fit run time against load, and predict from the line",
		Long: `loadline fits a job's run time against the worst load among its machines. RUNS.csv has
the columns load and seconds. The slope is never negative, and runs two standard deviations
or more from the line are left out. A column named ratio (communication over computation)
gives a second line to compare; one named processes gives a line for each number.`,
		Example: `  sublet jobs loadline runs.csv --load 1.5
  sublet jobs loadline class.csv --trial-load 0.2 --trial-time 40m --load 2
  sublet jobs loadline runs.csv --cores 8 --on a=9.5,b=1 --spare c=3/4 --done 0.25 --move-cost 2m`,
		RunE: l.run,
	}
	flags, q := cmd.Flags(), &l.question
	flags.IntVar(&q.Cores, "cores", 1, "the cores of each machine; load counts once it exceeds the free ones")
	flags.IntVar(&q.PerMachine, "per-machine", 1, "the job's processes on each machine")
	flags.Float64Var(&l.load, "load", 0, "predict the run time at this worst load")
	flags.Float64Var(&l.ratio, "ratio", 0, "predict the run time at this ratio of communication to computation")
	flags.Float64Var(&q.TrialLoad, "trial-load", 0, "the load during one run of a new job, whose class RUNS.csv describes")
	durationFlag(cmd, &q.TrialTime, "trial-time", "how long that run took")
	flags.BoolVar(&q.Scale, "scale", false, "scale the class's slope to the new job's length, instead of keeping it")
	flags.StringSliceVar(&l.on, "on", nil, "the job's `machines`, each as NAME=LOAD or NAME=LOAD/CORES")
	flags.StringSliceVar(&l.spare, "spare", nil, "other `machines` that it could use, in the same form")
	flags.Float64Var(&q.Done, "done", 0, "the `fraction` of the job that is done, to judge a move")
	durationFlag(cmd, &q.MoveCost, "move-cost", "how long a move stops the job")
	flags.StringVar(&l.plot, "plot", "", "draw the runs and their line in this PNG or SVG `file`")
	cmd.MarkFlagsRequiredTogether("trial-load", "trial-time")
	cmd.MarkFlagsMutuallyExclusive("load", "on")
	cmd.MarkFlagsMutuallyExclusive("ratio", "trial-time")
	return withJSON(cmd)
}

func (l *loadlineCommand) run(cmd *cobra.Command, args []string) error {
	if err := cmp.Or(l.parse(cmd), checkPlot(l.plot), keepInputs(args, l.plot)); err != nil {
		return err
	}
	file, err := fileio.Read(args[0], cmd.InOrStdin(), loadlog.ReadRuns)
	if err != nil {
		return err
	}
	result, err := l.question.Answer(file.Name, file.Runs)
	if result.Pooled {
		note(cmd, "The prediction is from the line through all runs, whatever their processes. Name as many machines with --on as one of the lines has.")
	}
	if errors.Is(err, loadline.ErrNoRatio) || errors.Is(err, loadline.ErrNoSizes) {
		return usageError{err}
	}
	if err != nil {
		return err
	}
	if err := writePlot(l.plot, drawing.RunsPlot(result.Fitted, file.HasRatio).Write); err != nil {
		return err
	}
	return showReport(cmd, result)
}

func plausibleLoad(load float64) bool { return within(load, 0, 1e9) }

// parse checks the flags, and completes the question from them.
func (l *loadlineCommand) parse(cmd *cobra.Command) error {
	given, q := cmd.Flags().Changed, &l.question
	switch {
	case q.Cores < 1 || q.PerMachine < 1:
		return usagef("--cores and --per-machine are at least 1")
	case !plausibleLoad(l.load) || !plausibleLoad(l.ratio) || !plausibleLoad(q.TrialLoad):
		return usagef("--load, --ratio and --trial-load are numbers from 0 to a billion")
	case !within(q.Done, 0, 1):
		return usagef("--done is a fraction from 0 to 1")
	case (given("trial-time") || q.Scale) && q.TrialTime == 0:
		return usagef("a new job needs --trial-load, and a --trial-time above zero")
	case (given("done") || given("move-cost")) && (len(l.on) == 0 || len(l.spare) == 0):
		return usagef("to judge a move, name the job's machines with --on and the others with --spare")
	}
	if given("load") {
		q.Load = &l.load
	}
	if given("ratio") {
		q.Ratio = &l.ratio
	}
	var machines []cpuload.Machine
	for _, text := range slices.Concat(l.on, l.spare) {
		m, ok := l.parseMachine(text)
		if !ok {
			return usagef("%q is not a machine with its load; write it like desk1=2.5, or desk1=2.5/8 for 8 cores", text)
		}
		if slices.ContainsFunc(machines, func(other cpuload.Machine) bool { return other.Name == m.Name }) {
			return usagef("the machine %s is named twice", m.Name)
		}
		machines = append(machines, m)
	}
	q.On, q.Spare = machines[:len(l.on)], machines[len(l.on):]
	return nil
}

// parseMachine reads NAME=LOAD or NAME=LOAD/CORES.
func (l *loadlineCommand) parseMachine(text string) (m cpuload.Machine, ok bool) {
	name, figures, _ := strings.Cut(text, "=")
	load, cores, hasCores := strings.Cut(figures, "/")
	m = cpuload.Machine{Name: name, Cores: l.question.Cores, Own: l.question.PerMachine}
	var err error
	if m.Load, err = strconv.ParseFloat(load, 64); err == nil && hasCores {
		m.Cores, err = strconv.Atoi(cores)
	}
	return m, err == nil && name != "" && table.CheckName(name) == nil && plausibleLoad(m.Load) && m.Cores >= 1
}
