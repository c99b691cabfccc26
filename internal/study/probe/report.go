package probe

import (
	"encoding/csv"
	"fmt"
	"io"
	"strconv"

	"sublet/internal/format/report"
	"sublet/internal/study/drawing"
	"sublet/internal/study/prose"
)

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
	var text prose.Text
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
