package probe

import (
	"encoding/csv"
	"fmt"
	"io"
	"strconv"

	"sublet/internal/format/report"
	"sublet/internal/study/drawing"
	"sublet/internal/study/loadline"
)

// measure is something that may predict a run's time.
type measure struct {
	// name is for programs, and label for people.
	name, label string
	of          func(Observation) float64
}

// measures lists the experiment's predictors.
var measures = [...]measure{
	{"load", "Worst load", func(o Observation) float64 { return o.Load }},
	{"pilot_ratio", "Ratio of a pilot run", func(o Observation) float64 { return o.PilotRatio }},
	{"ratio", "Ratio of the run itself", func(o Observation) float64 { return o.Ratio }},
	{"benchmark", "Wall-to-CPU ratio", func(o Observation) float64 { return o.Benchmark }},
	{"delay_ms", "Network delay (ms)", func(o Observation) float64 { return o.Delay.Seconds() * 1000 }},
	{"none", "Mean of earlier runs", func(Observation) float64 { return 0 }},
}

// baseline is the last measure: a line against a constant is the mean of the earlier runs.
const baseline = len(measures) - 1

// SizeFinding is how well a measure predicts one size of the application.
type SizeFinding struct {
	Processes int `json:"processes"`
	loadline.Score
	// R2 is of the line through all its runs, outliers included.
	R2     float64 `json:"r2"`
	points []loadline.Point
}

// Finding is how well a measure predicts runs from earlier ones.
type Finding struct {
	Measure string `json:"measure"`
	loadline.Score
	// Predicts says that the mean error is at most half the baseline's.
	Predicts bool          `json:"predicts"`
	Sizes    []SizeFinding `json:"by_processes"`
}

// Findings are the outcome of an experiment.
type Findings struct {
	Rounds   int       `json:"rounds"`
	Measures []Finding `json:"measures"`
	// Shifted and Scaled score the new job, from its class and one run of its own.
	Shifted loadline.Score `json:"new_job_same_slope"`
	Scaled  loadline.Score `json:"new_job_scaled_slope"`
	// Uneven counts the runs with one machine clearly the most loaded. In so many
	// of them it had the highest ratio, and the slowest computing.
	Uneven            int `json:"uneven_runs"`
	HighestRatioThere int `json:"highest_ratio_on_worst_machine"`
	LimitingThere     int `json:"slowest_computing_on_worst_machine"`
}

// Evaluate predicts every round after the first few, each from those before it.
// There must be more rounds than first, which is at least 1.
func Evaluate(rounds []Round, first int) Findings {
	f := Findings{Rounds: len(rounds)}
	for _, measure := range measures {
		f.Measures = append(f.Measures, evaluateMeasure(rounds, first, measure))
	}
	baselineError := f.Measures[baseline].MeanError
	for i, finding := range f.Measures {
		f.Measures[i].Predicts = finding.MeanError <= baselineError/2 && baselineError > 0
	}
	class, trial := f.Measures[0].Sizes[0].points, rounds[first-1].NewJob
	calibration := loadline.Point{Load: trial.Load, Seconds: trial.Seconds}
	var shifted, scaled []loadline.Prediction
	for i := first; i < len(rounds); i++ {
		line, job := loadline.LineOrMean(class[:i]), rounds[i].NewJob
		shifted = append(shifted, loadline.Prediction{Predicted: line.Shifted(calibration).At(job.Load), Actual: job.Seconds})
		scaled = append(scaled, loadline.Prediction{Predicted: line.Scaled(calibration).At(job.Load), Actual: job.Seconds})
	}
	f.Shifted, f.Scaled = loadline.Evaluate(shifted), loadline.Evaluate(scaled)
	for _, round := range rounds {
		for _, run := range round.Runs {
			f.countUneven(run)
		}
	}
	return f
}

func (f *Findings) countUneven(run Observation) {
	if !run.Uneven {
		return
	}
	f.Uneven++
	if run.HighestRatioThere {
		f.HighestRatioThere++
	}
	if run.LimitingThere {
		f.LimitingThere++
	}
}

func evaluateMeasure(rounds []Round, first int, measure measure) Finding {
	finding := Finding{Measure: measure.name}
	var all []loadline.Prediction
	for size, run := range rounds[0].Runs {
		var points []loadline.Point
		for _, round := range rounds {
			points = append(points, loadline.Point{Load: measure.of(round.Runs[size]), Seconds: round.Runs[size].Seconds})
		}
		predictions := loadline.WalkForward(points, first)
		// A measure that never varied explains nothing, as the zero fit says.
		fit, _ := loadline.FitLine(points)
		finding.Sizes = append(finding.Sizes, SizeFinding{run.Processes, loadline.Evaluate(predictions), fit.R2All, points})
		all = append(all, predictions...)
	}
	finding.Score = loadline.Evaluate(all)
	return finding
}

// WriteRounds writes a row of CSV for each run, with each measure but the baseline.
func WriteRounds(w io.Writer, rounds []Round) error {
	rows := [][]string{{"round", "processes", "seconds"}}
	for _, measure := range measures[:baseline] {
		rows[0] = append(rows[0], measure.name)
	}
	for i, round := range rounds {
		for _, run := range round.Runs {
			row := []string{strconv.Itoa(i + 1), strconv.Itoa(run.Processes), fmt.Sprintf("%.6f", run.Seconds)}
			for _, measure := range measures[:baseline] {
				row = append(row, fmt.Sprintf("%.4f", measure.of(run)))
			}
			rows = append(rows, row)
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// String describes the findings for people.
func (f Findings) String() string {
	sizes := f.Measures[0].Sizes
	table := report.Table{{"Predicted from"}}
	for _, size := range sizes {
		table[0] = append(table[0], report.Count(size.Processes, "process"))
	}
	table[0] = append(table[0], "All", "Mean error", "Predicts")
	for i, finding := range f.Measures {
		row := []string{measures[i].label}
		for _, size := range finding.Sizes {
			row = append(row, fmt.Sprintf("%.0f%% (%.2f)", 100*size.Within, size.R2))
		}
		verdict := "no"
		if finding.Predicts {
			verdict = "yes"
		} else if i == baseline {
			verdict = ""
		}
		table.Add(append(row, report.Percent(finding.Within), report.Percent(finding.MeanError), verdict)...)
	}
	var text report.Text
	text.Line("%s. Of %s at each size, the share predicted within 10%% (and R² of all runs):\n",
		report.Count(f.Rounds, "round"), report.Count(sizes[0].Runs, "unseen run"))
	text.Table(table)
	text.Line("\nA measure predicts if it at least halves the error of the mean. A run's own ratio is known only after it.")
	if f.Uneven > 0 {
		text.Line("In %s one machine was clearly the most loaded. It had the highest ratio in %d, and the slowest computing in %d.",
			report.Count(f.Uneven, "run"), f.HighestRatioThere, f.LimitingThere)
	}
	text.Line("A job half as long, from its class and one run: %s within 10%% with the class's slope, %s with the slope scaled.",
		report.Percent(f.Shifted.Within), report.Percent(f.Scaled.Within))
	return text.String()
}

// Plot has a row for each measure but the baseline, and a column for each size.
func (f Findings) Plot() drawing.LinePlot {
	rows := make(drawing.LinePlot, baseline)
	for i := range rows {
		for _, size := range f.Measures[i].Sizes {
			title := fmt.Sprintf("%s: %.0f%% of unseen runs within 10%%", report.Count(size.Processes, "process"), 100*size.Within)
			rows[i] = append(rows[i], drawing.LinePanel{Title: title, Measure: measures[i].label, Points: size.points})
		}
	}
	return rows
}
