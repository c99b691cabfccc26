package drawing

import (
	"cmp"
	"fmt"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Curve is what one policy does as its parameter is varied.
type Curve struct {
	Name string
	// Points may come in any order. One that is not finite is left out.
	Points []Point
	// Chosen is the setting to single out.
	Chosen Point
}

// Point is the outcome of one replay.
type Point struct {
	// Harvest is lent time over absent time.
	Harvest float64
	// Disturbed is disturbed returns over returns, and can exceed 1.
	Disturbed float64
}

func (p Point) finite() bool {
	sum := p.Harvest + p.Disturbed
	return !math.IsNaN(sum) && !math.IsInf(sum, 0)
}

// drawn returns the points that the curve's line joins, in order.
func (c Curve) drawn() []Point {
	points := append(slices.Clone(c.Points), c.Chosen)
	points = slices.DeleteFunc(points, func(p Point) bool { return !p.finite() })
	slices.SortFunc(points, func(a, b Point) int { return cmp.Compare(a.Harvest, b.Harvest) })
	return points
}

func chosenRing() draw.GlyphStyle {
	return draw.GlyphStyle{Color: color.Black, Radius: 7, Shape: draw.RingGlyph{}}
}

// percentTicks marks every tenth, or every twentieth of a short axis.
func percentTicks(from, to float64) []plot.Tick {
	step := 10
	if to-from < 0.45 {
		step = 5
	}
	var ticks []plot.Tick
	for percent := int(math.Round(from * 100)); percent <= int(math.Round(to*100)); percent += step {
		ticks = append(ticks, plot.Tick{Value: float64(percent) / 100, Label: fmt.Sprintf("%d%%", percent)})
	}
	return ticks
}

func (p ReplayPlot) drawCurves(c draw.Canvas) {
	const keyWidth, mostShown = 130, 1.5
	least, most := 0.9, 0.1
	for _, curve := range p.Curves {
		for _, point := range curve.drawn() {
			least, most = min(least, point.Harvest), max(most, point.Disturbed)
		}
	}
	panel := newPanel("Returns disturbed at each harvest: lower is better")
	panel.X.Label.Text, panel.Y.Label.Text = "Harvest (lent time / absent time)", "Returns disturbed"
	panel.X.Min, panel.X.Max = max(0, math.Floor(least*10)/10), 1
	panel.Y.Min, panel.Y.Max = 0, min(mostShown, math.Ceil(most*10)/10)
	panel.X.Tick.Marker, panel.Y.Tick.Marker = plot.TickerFunc(percentTicks), plot.TickerFunc(percentTicks)
	panel.Add(painter(paintGrid), painter(p.paintCurves))
	panel.Draw(draw.Crop(c, 0, -keyWidth, 0, 0))
	p.drawCurveKey(c, vg.Point{X: c.Max.X - keyWidth + 10, Y: c.Max.Y - 35})
}

func paintGrid(c draw.Canvas, panel *plot.Plot) {
	x, y := panel.Transforms(&c)
	for _, tick := range percentTicks(panel.X.Min, panel.X.Max) {
		c.StrokeLine2(gridLine(), x(tick.Value), c.Min.Y, x(tick.Value), c.Max.Y)
	}
	for _, tick := range percentTicks(panel.Y.Min, panel.Y.Max) {
		c.StrokeLine2(gridLine(), c.Min.X, y(tick.Value), c.Max.X, y(tick.Value))
	}
}

// paintCurves paints the first curve last, so that nothing hides it.
func (p ReplayPlot) paintCurves(c draw.Canvas, panel *plot.Plot) {
	x, y := panel.Transforms(&c)
	place := func(p Point) vg.Point { return vg.Point{X: x(p.Harvest), Y: y(p.Disturbed)} }
	for n, curve := range slices.Backward(p.Curves) {
		line, mark := curveStyle(n)
		var path []vg.Point
		for _, point := range curve.drawn() {
			path = append(path, place(point))
			c.DrawGlyph(mark, place(point))
		}
		c.StrokeLines(line, c.ClipLinesXY(path)...)
		if curve.Chosen.finite() {
			c.DrawGlyph(chosenRing(), place(curve.Chosen))
		}
	}
}

func (p ReplayPlot) drawCurveKey(c draw.Canvas, at vg.Point) {
	const sample, pitch = 40, 19
	entry := func(mark draw.GlyphStyle, name string) {
		c.DrawGlyph(mark, at.Add(vg.Point{X: sample / 2}))
		c.FillText(keyStyle(), at.Add(vg.Point{X: sample + 6, Y: 1}), name)
		at.Y -= pitch
	}
	for n, curve := range p.Curves {
		line, mark := curveStyle(n)
		c.StrokeLine2(line, at.X, at.Y, at.X+sample, at.Y)
		entry(mark, plotLabel(curve.Name))
	}
	if len(p.Curves) > 0 {
		entry(chosenRing(), "as replayed")
	}
}
