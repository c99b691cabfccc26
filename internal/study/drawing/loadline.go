package drawing

import (
	"fmt"
	"image/color"
	"io"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"sublet/internal/format/report"
	"sublet/internal/model/cpuload"
	"sublet/internal/study/loadline"
)

// LinePanel is runs against one measure, with the line through them.
type LinePanel struct {
	Title, Measure string
	// Points holds one run or more.
	Points []loadline.Point
}

// LinePlot is rows of panels, all of one length. Each shows its line in a band
// of 10% either way, and its outliers as crosses.
type LinePlot [][]LinePanel

// RunsPlot has a row for each number of processes, up to eight, with the runs
// against their load and, if withRatio, against their ratio.
func RunsPlot(runs []cpuload.Run, withRatio bool) LinePlot {
	const mostRows = 8
	groups := loadline.ByProcesses(runs)
	var rows LinePlot
	for _, group := range groups[:min(mostRows, len(groups))] {
		title := report.Count(len(group), "run")
		if group[0].Processes > 0 {
			title += " of " + report.Count(group[0].Processes, "process")
		}
		row := []LinePanel{{title, "Worst load", loadline.Points(group, loadline.ByLoad)}}
		if withRatio {
			row = append(row, LinePanel{title, "Communication / computation", loadline.Points(group, loadline.ByRatio)})
		}
		rows = append(rows, row)
	}
	return rows
}

// Write draws the picture as "png" or "svg".
func (p LinePlot) Write(w io.Writer, format string) error {
	const panelWidth, panelHeight = 300, 230
	width, height := vg.Length(max(2, len(p[0]))*panelWidth), vg.Length(max(1.6, float64(len(p)))*panelHeight)
	tiles := draw.Tiles{
		Rows: len(p), Cols: len(p[0]), PadX: 2 * plotMargin, PadY: plotMargin,
		PadTop: plotMargin, PadBottom: plotMargin, PadLeft: plotMargin, PadRight: plotMargin,
	}
	return writePicture(w, format, width, height, func(page draw.Canvas) {
		for row, panels := range p {
			for col, panel := range panels {
				panel.draw(tiles.At(page, col, row))
			}
		}
	})
}

func (p LinePanel) draw(c draw.Canvas) {
	// Runs that are all at one load get a flat line.
	fit, _ := loadline.FitLine(p.Points)
	panel := newPanel(p.Title)
	panel.Title.TextStyle.Font = plotFont(11)
	panel.X.Label.Text, panel.Y.Label.Text = fmt.Sprintf("%s (R² %.2f)", p.Measure, fit.R2), "Run time (s)"
	panel.X.Min, panel.X.Max, panel.Y.Min, panel.Y.Max = 0, 0, 0, 0
	panel.X.Padding, panel.Y.Padding = 4, 4
	for _, point := range p.Points {
		panel.X.Max, panel.Y.Max = max(panel.X.Max, 1.05*point.Load), max(panel.Y.Max, 1.1*point.Seconds)
	}
	if panel.X.Max == 0 {
		panel.X.Max = 1
	}
	panel.Add(painter(func(c draw.Canvas, panel *plot.Plot) { p.paint(c, panel, fit) }))
	panel.Draw(c)
}

func (p LinePanel) paint(c draw.Canvas, panel *plot.Plot, fit loadline.Fit) {
	x, y := panel.Transforms(&c)
	on := func(load, factor float64) vg.Point {
		return vg.Point{X: x(load), Y: y(factor * (fit.Intercept + fit.Slope*load))}
	}
	const low, high = 1 - loadline.Tolerance, 1 + loadline.Tolerance
	end := panel.X.Max
	c.FillPolygon(color.Gray{Y: 228}, c.ClipPolygonXY([]vg.Point{on(0, low), on(end, low), on(end, high), on(0, high)}))
	line, run := curveStyle(0)
	_, outlier := curveStyle(1)
	line.Color, line.Width, run.Radius, outlier.Shape = color.Black, 1, 2.2, draw.CrossGlyph{}
	c.StrokeLines(line, c.ClipLinesXY([]vg.Point{on(0, 1), on(end, 1)})...)
	for i, point := range p.Points {
		mark := run
		if _, out := slices.BinarySearch(fit.Outliers, i); out {
			mark = outlier
		}
		c.DrawGlyph(mark, vg.Point{X: x(point.Load), Y: y(point.Seconds)})
	}
}
