package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format"
	"sublet/internal/format/report"
	"sublet/internal/model/loadline"
)

var errBelowTheLine = errors.New("the line gives no run time at so low a value; add runs nearer to it, or for a new job try --scale")

// loadlineQuestions are the flags that ask something of a fitted line.
type loadlineQuestions struct {
	cores, perMachine            int
	load, ratio, trialLoad, done float64
	trialTime, moveCost          time.Duration
	scale                        bool
	onText, spareText            []string
	on, spare                    []loadline.Machine
}

func (q *loadlineQuestions) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.IntVar(&q.cores, "cores", 1, "the cores of each machine; load counts once it exceeds the free ones")
	flags.IntVar(&q.perMachine, "per-machine", 1, "the job's processes on each machine")
	flags.Float64Var(&q.load, "load", 0, "predict the run time at this worst load")
	flags.Float64Var(&q.ratio, "ratio", 0, "predict the run time at this ratio of communication to computation")
	flags.Float64Var(&q.trialLoad, "trial-load", 0, "the load during one run of a new job, whose class RUNS.csv describes")
	durationFlag(cmd, &q.trialTime, "trial-time", "how long that run took")
	flags.BoolVar(&q.scale, "scale", false, "scale the class's slope to the new job's length, instead of keeping it")
	flags.StringSliceVar(&q.onText, "on", nil, "the job's `machines`, each as NAME=LOAD or NAME=LOAD/CORES")
	flags.StringSliceVar(&q.spareText, "spare", nil, "other `machines` that it could use, in the same form")
	flags.Float64Var(&q.done, "done", 0, "the `fraction` of the job that is done, to judge a move")
	durationFlag(cmd, &q.moveCost, "move-cost", "how long a move stops the job")
	cmd.MarkFlagsRequiredTogether("trial-load", "trial-time")
	cmd.MarkFlagsMutuallyExclusive("load", "on")
	cmd.MarkFlagsMutuallyExclusive("ratio", "trial-time")
}

func plausibleLoad(load float64) bool { return load >= 0 && load <= 1e9 }

func (q *loadlineQuestions) check(cmd *cobra.Command) (err error) {
	given := cmd.Flags().Changed
	switch {
	case q.cores < 1 || q.perMachine < 1:
		return usagef("--cores and --per-machine are at least 1")
	case !plausibleLoad(q.load) || !plausibleLoad(q.ratio) || !plausibleLoad(q.trialLoad):
		return usagef("--load, --ratio and --trial-load are numbers from 0 to a billion")
	case !plausibleLoad(q.done) || q.done > 1:
		return usagef("--done is a fraction from 0 to 1")
	case (given("trial-time") || q.scale) && q.trialTime == 0:
		return usagef("a new job needs --trial-load, and a --trial-time above zero")
	case (given("done") || given("move-cost")) && (len(q.onText) == 0 || len(q.spareText) == 0):
		return usagef("to judge a move, name the job's machines with --on and the others with --spare")
	}
	named := map[string]bool{}
	if q.on, err = q.machines(q.onText, named); err == nil {
		q.spare, err = q.machines(q.spareText, named)
	}
	return err
}

func (q *loadlineQuestions) machines(texts []string, named map[string]bool) ([]loadline.Machine, error) {
	var machines []loadline.Machine
	for _, text := range texts {
		name, figures, _ := strings.Cut(text, "=")
		load, cores, hasCores := strings.Cut(figures, "/")
		m := loadline.Machine{Name: name, Cores: q.cores, Own: q.perMachine}
		var err error
		if m.Load, err = strconv.ParseFloat(load, 64); err == nil && hasCores {
			m.Cores, err = strconv.Atoi(cores)
		}
		if err != nil || name == "" || format.CheckName(name) != nil || !plausibleLoad(m.Load) || m.Cores < 1 {
			return nil, usagef("%q is not a machine with its load; write it like desk1=2.5, or desk1=2.5/8 for 8 cores", text)
		}
		if named[name] {
			return nil, usagef("the machine %s is named twice", name)
		}
		named[name] = true
		machines = append(machines, m)
	}
	return machines, nil
}

func (q *loadlineQuestions) excess(load float64) float64 {
	return loadline.Machine{Load: load, Cores: q.cores, Own: q.perMachine}.Excess()
}

type newJobLine struct {
	Slope     float64 `json:"slope_s"`
	Intercept float64 `json:"intercept_s"`
}

type loadlineAdvice struct {
	NewJob        *newJobLine     `json:"new_job,omitempty"`
	Predicted     *float64        `json:"predicted_s,omitempty"`
	FromRatio     *float64        `json:"predicted_from_ratio_s,omitempty"`
	Limiting      string          `json:"limiting_machine,omitempty"`
	BestProcesses int             `json:"best_processes,omitempty"`
	Sizes         []loadline.Size `json:"sizes,omitempty"`
	Move          *loadline.Move  `json:"move,omitempty"`
}

func (q *loadlineQuestions) answer(cmd *cobra.Command, fitted loadlineReport) (advice loadlineAdvice, err error) {
	lines := map[int]loadline.Line{}
	for _, line := range fitted.ByProcesses {
		lines[line.Processes] = line.line()
	}
	line, sized := lines[len(q.on)*q.perMachine]
	if !sized {
		line = fitted.line()
	}
	if !sized && len(lines) > 1 && (len(q.on) > 0 || cmd.Flags().Changed("load")) {
		note(cmd, "The prediction is from the line through all runs, whatever their processes. Name as many machines with --on as one of the lines has.")
	}
	if q.trialTime > 0 {
		trial := loadline.Point{Load: q.excess(q.trialLoad), Seconds: q.trialTime.Seconds()}
		if q.scale {
			line = line.Scaled(trial)
		} else {
			line = line.Shifted(trial)
		}
		// One run says nothing of the new job at other numbers of processes.
		advice.NewJob, lines = &newJobLine{line.Slope, line.Intercept}, nil
	}
	if cmd.Flags().Changed("load") {
		advice.Predicted = new(line.At(q.excess(q.load)))
	}
	if cmd.Flags().Changed("ratio") {
		if fitted.Ratio == nil {
			return advice, usagef("--ratio needs runs with a column named ratio, at two different values or more")
		}
		advice.FromRatio = new(fitted.Ratio.line().At(q.ratio))
	}
	if len(q.on) > 0 {
		limiting := loadline.Limiting(q.on)
		advice.Limiting, advice.Predicted = limiting.Name, new(line.At(limiting.Excess()))
	}
	if len(q.on) > 0 && len(q.spare) > 0 {
		advice.Move = new(loadline.PlanMove(line, q.on, q.spare, q.done, q.moveCost.Seconds()))
	}
	if advice.Sizes = loadline.Sizes(lines, slices.Concat(q.on, q.spare)); len(advice.Sizes) > 0 {
		advice.BestProcesses = advice.Sizes[0].Processes
	} else if len(q.on) == 0 && len(q.spare) > 0 {
		return advice, usagef("--spare alone asks for the best number of processes, which needs a column named processes and enough machines")
	}
	return advice, advice.check()
}

// check refuses a prediction from where a line has fallen to zero.
func (a loadlineAdvice) check() error {
	for _, seconds := range []*float64{a.Predicted, a.FromRatio} {
		if seconds != nil && *seconds == 0 {
			return errBelowTheLine
		}
	}
	if len(a.Sizes) > 0 && a.Sizes[0].Seconds == 0 {
		return errBelowTheLine
	}
	return nil
}

func (a loadlineAdvice) words() string {
	var text strings.Builder
	say := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	if a.NewJob != nil {
		say("The new job takes %s, and %s more for each unit of load.", lineSeconds(a.NewJob.Intercept), lineSeconds(a.NewJob.Slope))
	}
	if a.Predicted != nil {
		say("Predicted from the load: %s.", lineSeconds(*a.Predicted))
	}
	if a.FromRatio != nil {
		say("Predicted from the ratio: %s.", lineSeconds(*a.FromRatio))
	}
	if a.Limiting != "" {
		say("The limiting machine is %s.", a.Limiting)
	}
	if len(a.Sizes) > 0 {
		best := a.Sizes[0]
		say("Quickest from the start: %s on %s, in %s.", report.Count(best.Processes, "process"), some(best.Machines), lineSeconds(best.Seconds))
	}
	if a.Move != nil {
		say("%s", moveWords(*a.Move))
	}
	return text.String()
}

func moveWords(move loadline.Move) string {
	if len(move.Swaps) == 0 {
		return "Moving would not pay: no spare machine would speed the job up."
	}
	var swaps []string
	for _, swap := range move.Swaps {
		swaps = append(swaps, "from "+swap.From+" to "+swap.To)
	}
	verdict := "would not pay"
	if move.Pays {
		verdict = "would pay"
	}
	return fmt.Sprintf("Moving %s %s: %s left, against %s by staying.", some(swaps), verdict, lineSeconds(move.Go), lineSeconds(move.Stay))
}
