package loadline

import (
	"maps"
	"slices"
)

// Run is one recorded run of a job.
type Run struct {
	// Load is the worst among the job's machines.
	Load, Seconds float64
	// Ratio is the highest among its processes of the time spent communicating
	// over the time spent computing.
	Ratio float64
	// Processes is zero if unknown.
	Processes int
}

// ByLoad is the measure of the load line.
func ByLoad(r Run) float64 { return r.Load }

// ByRatio is the paper's other measure.
func ByRatio(r Run) float64 { return r.Ratio }

// Points sets the runs' times against a measure.
func Points(runs []Run, measure func(Run) float64) []Point {
	points := make([]Point, len(runs))
	for i, run := range runs {
		points[i] = Point{measure(run), run.Seconds}
	}
	return points
}

// ByProcesses groups the runs by their number of processes, smallest first.
func ByProcesses(runs []Run) [][]Run {
	groups := map[int][]Run{}
	for _, run := range runs {
		groups[run.Processes] = append(groups[run.Processes], run)
	}
	var ordered [][]Run
	for _, processes := range slices.Sorted(maps.Keys(groups)) {
		ordered = append(ordered, groups[processes])
	}
	return ordered
}

// Unseen scores a measure by cross-validation, with a line of its own for each
// number of processes.
func Unseen(runs []Run, measure func(Run) float64) Score {
	var predictions []Prediction
	for _, group := range ByProcesses(runs) {
		predictions = append(predictions, CrossValidate(Points(group, measure))...)
	}
	return Judge(predictions)
}
