package cli

import (
	"cmp"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"sublet/internal/format"
	"sublet/internal/format/report"
	"sublet/internal/model/loadline"
	"sublet/internal/study/drawing"
)

// fittedLine is a line as it is reported.
type fittedLine struct {
	Processes int     `json:"processes,omitempty"`
	Runs      int     `json:"runs"`
	Slope     float64 `json:"slope_s"`
	Intercept float64 `json:"intercept_s"`
	R2        float64 `json:"r2"`
	R2All     float64 `json:"r2_with_outliers"`
	Outliers  int     `json:"outliers"`
	// OutlierRuns counts from 1, among the runs that the line is about.
	OutlierRuns []int `json:"outlier_runs"`
	loadline.Score
}

func fitRuns(runs []loadline.Run, measure func(loadline.Run) float64) (fittedLine, error) {
	fit, err := loadline.FitLine(loadline.Points(runs, measure))
	line := fittedLine{
		Runs: len(runs), Slope: fit.Slope, Intercept: fit.Intercept, R2: fit.R2, R2All: fit.R2All,
		Outliers: len(fit.Outliers), OutlierRuns: []int{}, Score: loadline.Unseen(runs, measure),
	}
	for _, i := range fit.Outliers {
		line.OutlierRuns = append(line.OutlierRuns, i+1)
	}
	return line, err
}

func (f fittedLine) line() loadline.Line {
	return loadline.Line{Slope: f.Slope, Intercept: f.Intercept}
}

type loadlineReport struct {
	fittedLine
	Ratio *fittedLine `json:"ratio,omitempty"`
	// Better is the measure, load or ratio, with the smaller error on unseen runs.
	Better      string       `json:"better_predictor,omitempty"`
	ByProcesses []fittedLine `json:"by_processes,omitempty"`
	loadlineAdvice
}

func newJobsLoadline() *cobra.Command {
	var (
		ask     loadlineQuestions
		picture string
		out     output
	)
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
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cmp.Or(ask.check(cmd), checkPlot(picture), keepInputs(args, picture)); err != nil {
				return err
			}
			file, err := format.Read(args[0], cmd.InOrStdin(), format.ReadRuns)
			if err != nil {
				return err
			}
			for i, run := range file.Runs {
				file.Runs[i].Load = ask.excess(run.Load)
			}
			result, err := fitRunFile(file)
			if err != nil && ask.cores > ask.perMachine {
				err = fmt.Errorf("%w, and with --cores %d every load up to %d counts as none", err, ask.cores, ask.cores-ask.perMachine)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", file.Name, err)
			}
			if result.loadlineAdvice, err = ask.answer(cmd, result); err != nil {
				return err
			}
			if err := writePlot(picture, runPanels(file).Write); err != nil {
				return err
			}
			return out.print(cmd, result, result.describe)
		},
	}
	ask.register(cmd)
	out.register(cmd)
	cmd.Flags().StringVar(&picture, "plot", "", "draw the runs and their line in this PNG or SVG `file`")
	return cmd
}

func fitRunFile(file format.RunFile) (result loadlineReport, err error) {
	if result.fittedLine, err = fitRuns(file.Runs, loadline.ByLoad); err != nil {
		return result, err
	}
	if ratio, err := fitRuns(file.Runs, loadline.ByRatio); err == nil {
		result.Ratio = &ratio
		if ratio.Score.Runs > 0 {
			result.Better = "load"
		}
		if ratio.MeanError < result.MeanError {
			result.Better = "ratio"
		}
	}
	for _, group := range loadline.ByProcesses(file.Runs) {
		if group[0].Processes == 0 {
			continue
		}
		if line, err := fitRuns(group, loadline.ByLoad); err == nil {
			line.Processes = group[0].Processes
			result.ByProcesses = append(result.ByProcesses, line)
		}
	}
	return result, nil
}

func (r loadlineReport) describe(w io.Writer) error {
	table := report.Table{{"Against", "Runs", "Intercept", "Slope", "R²", "Outliers", "Unseen within 10%", "Mean error"}}
	add := func(name string, f fittedLine) {
		within, miss := "-", "-"
		if f.Score.Runs > 0 {
			within, miss = report.Percent(f.Within), report.Percent(f.MeanError)
		}
		table.Add(name, strconv.Itoa(f.Runs), lineSeconds(f.Intercept), lineSeconds(f.Slope), fmt.Sprintf("%.3f", f.R2), strconv.Itoa(f.Outliers), within, miss)
	}
	add("load", r.fittedLine)
	for _, line := range r.ByProcesses {
		add("  "+report.Count(line.Processes, "process"), line)
	}
	if r.Ratio != nil {
		add("ratio", *r.Ratio)
	}
	if err := table.Write(w); err != nil {
		return err
	}
	if r.Outliers > 0 {
		var runs []string
		for _, run := range r.OutlierRuns {
			runs = append(runs, strconv.Itoa(run))
		}
		fmt.Fprintf(w, "Outliers from the load line: run %s.\n", some(runs))
	}
	if r.Slope == 0 {
		fmt.Fprintln(w, "These runs take no longer under more load, so the line is flat.")
	}
	if r.Better != "" {
		fmt.Fprintf(w, "The %s predicts unseen runs better.\n", r.Better)
	}
	_, err := io.WriteString(w, r.words())
	return err
}

func lineSeconds(seconds float64) string {
	if seconds >= 1000 {
		return fmt.Sprintf("%.0f s", seconds)
	}
	return fmt.Sprintf("%.4g s", seconds)
}

func runPanels(file format.RunFile) drawing.LinePlot {
	const mostRows = 8
	groups := loadline.ByProcesses(file.Runs)
	var rows drawing.LinePlot
	for _, runs := range groups[:min(mostRows, len(groups))] {
		title := report.Count(len(runs), "run")
		if runs[0].Processes > 0 {
			title += " of " + report.Count(runs[0].Processes, "process")
		}
		row := []drawing.LinePanel{{Title: title, Measure: "Worst load", Points: loadline.Points(runs, loadline.ByLoad)}}
		if file.HasRatio {
			row = append(row, drawing.LinePanel{Title: title, Measure: "Communication / computation", Points: loadline.Points(runs, loadline.ByRatio)})
		}
		rows = append(rows, row)
	}
	return rows
}
