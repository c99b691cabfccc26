package drawing

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"

	"sublet/internal/format/report"
	"sublet/internal/study/preloadsim"
)

// SweepPlot is the picture of a sweep: each preloading policy's mean wait.
type SweepPlot struct {
	Title, Across string
	// ByUtilisation places each result at its utilisation, and not at its value.
	ByUtilisation bool
	// Points all have the same policies, in the same order. There is at least one.
	Points []preloadsim.Point
}

// Write draws the picture as "png" or "svg".
func (p SweepPlot) Write(w io.Writer, format string) error {
	const keyWidth = 140
	panel := newPanel(p.Title)
	panel.X.Label.Text, panel.Y.Label.Text = p.Across, "Mean wait (minutes)"
	panel.X.Tick.Marker, panel.Y.Tick.Marker = plot.TickerFunc(roundTicks), plot.TickerFunc(roundTicks)
	if !p.ByUtilisation && !slices.ContainsFunc(p.Points, func(at preloadsim.Point) bool { return at.Value != math.Trunc(at.Value) }) {
		panel.X.Tick.Marker = plot.TickerFunc(wholeTicks)
	}
	grid := plotter.NewGrid()
	grid.Horizontal, grid.Vertical = gridLine(), gridLine()
	panel.Add(grid)
	key := plot.NewLegend()
	key.Top, key.Left, key.TextStyle.Font, key.ThumbnailWidth, key.Padding = true, true, plotFont(11), 40, 6
	for n, first := range p.Points[0].Results {
		line, marks, err := plotter.NewLinePoints(p.curve(n))
		if err != nil {
			return err
		}
		line.LineStyle, marks.GlyphStyle = curveStyle(n)
		// The styles come round again after seven, and then a ring tells them apart.
		if n >= 7 {
			marks.Shape = draw.RingGlyph{}
		}
		panel.Add(line, marks)
		key.Add(first.Policy, line, marks)
	}
	panel.Y.Min, panel.Y.Max = 0, cmp.Or(1.05*panel.Y.Max, 1)
	return writePicture(w, format, plotWidth, plotCurveHeight, func(page draw.Canvas) {
		panel.Draw(draw.Crop(page, plotMargin, -keyWidth, plotMargin, -plotMargin))
		key.Draw(draw.Crop(page, plotWidth-keyWidth+plotMargin, 0, 0, -3*plotMargin))
	})
}

func (p SweepPlot) curve(n int) (curve plotter.XYs) {
	for _, point := range p.Points {
		at := plotter.XY{X: point.Value, Y: point.Results[n].MeanWait / 60}
		if p.ByUtilisation {
			at.X = point.Results[n].Utilisation
		}
		curve = append(curve, at)
	}
	slices.SortFunc(curve, func(a, b plotter.XY) int { return cmp.Compare(a.X, b.X) })
	return curve
}

// roundTicks marks up to ten round numbers.
func roundTicks(from, to float64) (ticks []plot.Tick) {
	step := report.RoundStep((to - from) / 10)
	for i := math.Ceil(from / step); i*step <= to; i++ {
		ticks = append(ticks, plot.Tick{Value: i * step, Label: fmt.Sprintf("%.6g", i*step)})
	}
	return ticks
}

func wholeTicks(from, to float64) []plot.Tick {
	return slices.DeleteFunc(roundTicks(from, to), func(t plot.Tick) bool { return math.Abs(t.Value-math.Round(t.Value)) > 1e-9 })
}
