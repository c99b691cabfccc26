package loadline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"sublet/internal/format/report"
	"sublet/internal/model/cpuload"
)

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
