package loadline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"sublet/internal/format/report"
	"sublet/internal/model/cpuload"
)

// ByLoad is the measure of the load line.
func ByLoad(r cpuload.Run) float64 { return r.Load }

// ByRatio is the paper's other measure.
func ByRatio(r cpuload.Run) float64 { return r.Ratio }

// Points sets the runs' times against a measure.
func Points(runs []cpuload.Run, measure func(cpuload.Run) float64) []Point {
	points := make([]Point, len(runs))
	for i, run := range runs {
		points[i] = Point{measure(run), run.Seconds}
	}
	return points
}

// ByProcesses groups the runs by their number of processes, smallest first.
func ByProcesses(runs []cpuload.Run) [][]cpuload.Run {
	groups := map[int][]cpuload.Run{}
	for _, run := range runs {
		groups[run.Processes] = append(groups[run.Processes], run)
	}
	return slices.SortedFunc(maps.Values(groups), func(a, b []cpuload.Run) int { return cmp.Compare(a[0].Processes, b[0].Processes) })
}

// Unseen scores a measure by cross-validation, with a line of its own for each
// number of processes.
func Unseen(runs []cpuload.Run, measure func(cpuload.Run) float64) Score {
	var predictions []Prediction
	for _, group := range ByProcesses(runs) {
		predictions = append(predictions, CrossValidate(Points(group, measure))...)
	}
	return Evaluate(predictions)
}

// Regression is a fit to some runs, with its score on unseen ones.
type Regression struct {
	// Processes is zero for a line through runs of every size.
	Processes int `json:"processes,omitempty"`
	Runs      int `json:"runs"`
	Fit
	OutlierCount int `json:"outliers"`
	// OutlierRuns counts from 1, among the runs that the line is about.
	OutlierRuns []int `json:"outlier_runs"`
	Score
}

func regress(runs []cpuload.Run, measure func(cpuload.Run) float64) (Regression, error) {
	fit, err := FitLine(Points(runs, measure))
	r := Regression{Runs: len(runs), Fit: fit, OutlierCount: len(fit.Outliers), OutlierRuns: []int{}, Score: Unseen(runs, measure)}
	for _, i := range fit.Outliers {
		r.OutlierRuns = append(r.OutlierRuns, i+1)
	}
	return r, err
}

// Report is the lines through a job's runs, and the advice that follows from them.
// Its own regression is against the load.
type Report struct {
	Regression
	Ratio *Regression `json:"ratio,omitempty"`
	// Better is the measure, load or ratio, with the smaller error on unseen runs.
	Better      string       `json:"better_predictor,omitempty"`
	ByProcesses []Regression `json:"by_processes,omitempty"`
	Advice
	// Fitted are the runs as they were fitted, with the excess in place of each load.
	Fitted []cpuload.Run `json:"-"`
}

func (r *Report) fit() (err error) {
	if r.Regression, err = regress(r.Fitted, ByLoad); err != nil {
		return err
	}
	if ratio, err := regress(r.Fitted, ByRatio); err == nil {
		r.Ratio = &ratio
		if ratio.Score.Runs > 0 {
			r.Better = "load"
		}
		if ratio.MeanError < r.MeanError {
			r.Better = "ratio"
		}
	}
	for _, group := range ByProcesses(r.Fitted) {
		if line, err := regress(group, ByLoad); err == nil && group[0].Processes > 0 {
			line.Processes = group[0].Processes
			r.ByProcesses = append(r.ByProcesses, line)
		}
	}
	return nil
}

// String describes the report for people.
func (r Report) String() string {
	table := report.Table{{"Against", "Runs", "Intercept", "Slope", "R²", "Outliers", "Unseen within 10%", "Mean error"}}
	add := func(name string, f Regression) {
		within, meanError := "-", "-"
		if f.Score.Runs > 0 {
			within, meanError = report.Percent(f.Within), report.Percent(f.MeanError)
		}
		table.Add(name, strconv.Itoa(f.Runs), saySeconds(f.Intercept), saySeconds(f.Slope),
			fmt.Sprintf("%.3f", f.R2), strconv.Itoa(f.OutlierCount), within, meanError)
	}
	add("load", r.Regression)
	for _, line := range r.ByProcesses {
		add("  "+report.Count(line.Processes, "process"), line)
	}
	if r.Ratio != nil {
		add("ratio", *r.Ratio)
	}
	var text report.Text
	text.Table(table)
	if r.OutlierCount > 0 {
		var runs []string
		for _, run := range r.OutlierRuns {
			runs = append(runs, strconv.Itoa(run))
		}
		text.Line("Outliers from the load line: run %s.", report.Some(runs))
	}
	if r.Slope == 0 {
		text.Line("These runs take no longer under more load, so the line is flat.")
	}
	if r.Better != "" {
		text.Line("The %s predicts unseen runs better.", r.Better)
	}
	r.describe(&text)
	return text.String()
}

func saySeconds(seconds float64) string {
	if seconds >= 1000 {
		return fmt.Sprintf("%.0f s", seconds)
	}
	return fmt.Sprintf("%.4g s", seconds)
}
