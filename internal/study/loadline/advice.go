package loadline

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"sublet/internal/format/report"
	"sublet/internal/model/cpuload"
)

// The errors of a question that the runs lack the columns to answer.
var (
	ErrNoRatio = errors.New("--ratio needs runs with a column named ratio, at two different values or more")
	ErrNoSizes = errors.New("--spare alone asks for the best number of processes, which needs a column named processes and enough machines")
)

var errBelowTheLine = errors.New("the line gives no run time at so low a value; add runs nearer to it, or for a new job try --scale")

// Question is what is asked of a job's runs.
type Question struct {
	// Cores and PerMachine are each machine's cores, and the job's processes on it.
	Cores, PerMachine int
	// Load and Ratio, if set, ask for the run time at that value.
	Load, Ratio *float64
	// TrialTime, if set, is how long a new job of the runs' class took at TrialLoad.
	// Its line is then Scaled if Scale is set, and otherwise Shifted.
	TrialTime time.Duration
	TrialLoad float64
	Scale     bool
	// On are the job's machines, and Spare others that it could use.
	On, Spare []cpuload.Machine
	// Done is the fraction of the job that is done, and MoveCost how long a move stops it.
	Done     float64
	MoveCost time.Duration
}

// Advice answers a Question. What was not asked is left out.
type Advice struct {
	NewJob        *Line    `json:"new_job,omitempty"`
	Predicted     *float64 `json:"predicted_s,omitempty"`
	FromRatio     *float64 `json:"predicted_from_ratio_s,omitempty"`
	Limiting      string   `json:"limiting_machine,omitempty"`
	BestProcesses int      `json:"best_processes,omitempty"`
	Sizes         []Size   `json:"sizes,omitempty"`
	Move          *Move    `json:"move,omitempty"`
	// Pooled says that the prediction is from the line through all runs, although
	// there are lines for several numbers of processes.
	Pooled bool `json:"-"`
}

// Answer fits the runs and advises from their lines. An error in the runs
// themselves begins with source, which names where they came from.
func (q Question) Answer(source string, runs []cpuload.Run) (r Report, err error) {
	for _, run := range runs {
		run.Load = q.excess(run.Load)
		r.Fitted = append(r.Fitted, run)
	}
	if err := r.fit(); err != nil {
		if q.Cores > q.PerMachine {
			err = fmt.Errorf("%w, and with --cores %d every load up to %d counts as none", err, q.Cores, q.Cores-q.PerMachine)
		}
		return r, fmt.Errorf("%s: %w", source, err)
	}
	r.Advice, err = q.advise(r)
	return r, err
}

func (q Question) excess(load float64) float64 {
	return cpuload.Machine{Load: load, Cores: q.Cores, Own: q.PerMachine}.Excess()
}

func (q Question) advise(fitted Report) (a Advice, err error) {
	lines := map[int]Line{}
	for _, regression := range fitted.ByProcesses {
		lines[regression.Processes] = regression.Line
	}
	line, sized := lines[len(q.On)*q.PerMachine]
	if !sized {
		line, a.Pooled = fitted.Line, len(lines) > 1 && (len(q.On) > 0 || q.Load != nil)
	}
	if q.TrialTime > 0 {
		trial := Point{q.excess(q.TrialLoad), q.TrialTime.Seconds()}
		if q.Scale {
			line = line.Scaled(trial)
		} else {
			line = line.Shifted(trial)
		}
		// One run says nothing of the new job at other numbers of processes.
		a.NewJob, lines = &line, nil
	}
	if q.Load != nil {
		a.Predicted = new(line.At(q.excess(*q.Load)))
	}
	if q.Ratio != nil {
		if fitted.Ratio == nil {
			return a, ErrNoRatio
		}
		a.FromRatio = new(fitted.Ratio.At(*q.Ratio))
	}
	if len(q.On) > 0 {
		limiting := Limiting(q.On)
		a.Limiting, a.Predicted = limiting.Name, new(line.At(limiting.Excess()))
	}
	if len(q.On) > 0 && len(q.Spare) > 0 {
		a.Move = new(PlanMove(line, q.On, q.Spare, q.Done, q.MoveCost.Seconds()))
	}
	if a.Sizes = Sizes(lines, slices.Concat(q.On, q.Spare)); len(a.Sizes) > 0 {
		a.BestProcesses = a.Sizes[0].Processes
	} else if len(q.On) == 0 && len(q.Spare) > 0 {
		return a, ErrNoSizes
	}
	if isZero(a.Predicted) || isZero(a.FromRatio) || len(a.Sizes) > 0 && a.Sizes[0].Seconds == 0 {
		return a, errBelowTheLine
	}
	return a, nil
}

func isZero(seconds *float64) bool { return seconds != nil && *seconds == 0 }

func (a Advice) describe(text *report.Text) {
	if a.NewJob != nil {
		text.Line("The new job takes %s, and %s more for each unit of load.", saySeconds(a.NewJob.Intercept), saySeconds(a.NewJob.Slope))
	}
	if a.Predicted != nil {
		text.Line("Predicted from the load: %s.", saySeconds(*a.Predicted))
	}
	if a.FromRatio != nil {
		text.Line("Predicted from the ratio: %s.", saySeconds(*a.FromRatio))
	}
	if a.Limiting != "" {
		text.Line("The limiting machine is %s.", a.Limiting)
	}
	if len(a.Sizes) > 0 {
		best := a.Sizes[0]
		text.Line("Quickest from the start: %s on %s, in %s.", report.Count(best.Processes, "process"), report.Some(best.Machines), saySeconds(best.Seconds))
	}
	if a.Move != nil {
		text.Line("%s", a.Move)
	}
}

func byExcess(a, b cpuload.Machine) int { return cmp.Compare(a.Excess(), b.Excess()) }

// Limiting returns the machine that sets a job's pace, of one or more.
func Limiting(machines []cpuload.Machine) cpuload.Machine { return slices.MaxFunc(machines, byExcess) }

// Size is a number of processes, with the machines and the time that it takes.
type Size struct {
	Processes int      `json:"processes"`
	Machines  []string `json:"machines"`
	Seconds   float64  `json:"predicted_s"`
}

// Sizes predicts the job at each number of processes that has a line and enough
// machines, on those with the least load. The quickest comes first.
func Sizes(lines map[int]Line, machines []cpuload.Machine) []Size {
	machines = slices.SortedStableFunc(slices.Values(machines), byExcess)
	var sizes []Size
	for _, processes := range slices.Sorted(maps.Keys(lines)) {
		size, slots := Size{Processes: processes}, 0
		for _, m := range machines {
			size.Machines = append(size.Machines, m.Name)
			slots += m.Own
			if slots >= processes {
				size.Seconds = lines[processes].At(m.Excess())
				sizes = append(sizes, size)
				break
			}
		}
	}
	slices.SortStableFunc(sizes, func(a, b Size) int { return cmp.Compare(a.Seconds, b.Seconds) })
	return sizes
}

// Swap takes a job's processes from one machine to another.
type Swap struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// Move compares staying with the best change of machines.
type Move struct {
	// Swaps is empty if no spare machine would speed the job up.
	Swaps []Swap `json:"swaps"`
	// Stay and Go are the seconds that are left; Go includes the cost of moving.
	Stay float64 `json:"stay_s"`
	Go   float64 `json:"move_s"`
	Pays bool    `json:"pays"`
}

// PlanMove weighs leaving the most loaded of a job's machines for spare ones,
// when the fraction done of its work is behind it. Moving stops the job for
// cost seconds, however many machines change.
func PlanMove(line Line, on, spare []cpuload.Machine, done, cost float64) Move {
	on = slices.SortedStableFunc(slices.Values(on), func(a, b cpuload.Machine) int { return byExcess(b, a) })
	spare = slices.SortedStableFunc(slices.Values(spare), byExcess)
	left := func(excess float64) float64 { return (1 - done) * line.At(excess) }
	stay := left(on[0].Excess())
	best, swaps := stay, 0
	for n := 1; n <= min(len(on), len(spare)); n++ {
		worst := spare[n-1].Excess()
		if n < len(on) {
			worst = max(worst, on[n].Excess())
		}
		if left(worst) < best {
			best, swaps = left(worst), n
		}
	}
	move := Move{Swaps: make([]Swap, swaps), Stay: stay, Go: best + cost, Pays: best+cost < stay}
	for i := range swaps {
		move.Swaps[i] = Swap{on[i].Name, spare[i].Name}
	}
	return move
}

// String says in a sentence whether the move pays.
func (m Move) String() string {
	if len(m.Swaps) == 0 {
		return "Moving would not pay: no spare machine would speed the job up."
	}
	var swaps []string
	for _, swap := range m.Swaps {
		swaps = append(swaps, "from "+swap.From+" to "+swap.To)
	}
	verdict := "would not pay"
	if m.Pays {
		verdict = "would pay"
	}
	return fmt.Sprintf("Moving %s %s: %s left, against %s by staying.", report.Some(swaps), verdict, saySeconds(m.Go), saySeconds(m.Stay))
}
