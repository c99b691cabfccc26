package drawing

import (
	"image/color"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// DensityPlot sets the distributions of a few samples over each other, in a
// panel for each measure.
type DensityPlot struct {
	// Names has one entry for each sample. The first is shaded, and the rest are lines.
	Names  []string
	Panels []DensityPanel
}

// DensityPanel is one measure's histograms, which have the same equal bins.
type DensityPanel struct {
	Title string
	// From and To are the outer edges of the bins.
	From, To float64
	// Shares has, for each sample, the share of it in each bin.
	Shares [][]float64
	// Ticks labels places on the axis. If it is nil, round numbers are chosen.
	Ticks map[float64]string
}

const (
	densityPanelHeight = 200
	densityKeyHeight   = 28
)

// Histograms bins tallies, at the places that place gives their values. The bins
// are a whole number of steps wide, with centres on multiples of that width.
func Histograms(title string, step float64, place func(float64) float64, tallies ...map[float64]int) DensityPanel {
	const mostBins = 48
	least, most := math.Inf(1), math.Inf(-1)
	for _, tally := range tallies {
		for x := range tally {
			least, most = min(least, place(x)), max(most, place(x))
		}
	}
	if least > most {
		least, most = 0, 0
	}
	width := step * max(1, math.Ceil((most-least)/step/mostBins))
	first, last := math.Round(least/width), math.Round(most/width)
	panel := DensityPanel{Title: title, From: (first - 0.5) * width, To: (last + 0.5) * width}
	for _, tally := range tallies {
		shares, total := make([]float64, int(last-first)+1), 0.0
		for x, count := range tally {
			shares[int(math.Round(place(x)/width)-first)] += float64(count)
			total += float64(count)
		}
		for i := range shares {
			shares[i] /= max(1, total)
		}
		panel.Shares = append(panel.Shares, shares)
	}
	return panel
}

// Write draws the picture as "png" or "svg", with the panels in two columns.
func (p DensityPlot) Write(w io.Writer, format string) error {
	rows := max(1, (len(p.Panels)+1)/2)
	height := vg.Length(densityKeyHeight + rows*densityPanelHeight)
	return writePicture(w, format, plotWidth, height, func(page draw.Canvas) {
		p.drawKey(page)
		tiles := draw.Tiles{
			Rows: rows, Cols: 2, PadX: 2 * plotMargin, PadY: plotMargin,
			PadTop: densityKeyHeight, PadBottom: plotMargin, PadLeft: plotMargin, PadRight: plotMargin,
		}
		for i, panel := range p.Panels {
			panel.draw(tiles.At(page, i%2, i/2))
		}
	})
}

func densityShade() color.Color { return color.Gray{Y: 200} }

func (p DensityPlot) drawKey(c draw.Canvas) {
	const sample, pitch = 30, 180
	at := vg.Point{X: c.Min.X + 4*plotMargin, Y: c.Max.Y - densityKeyHeight/2}
	for n, name := range p.Names {
		if n == 0 {
			fillBox(c, densityShade(), vg.Rectangle{Min: at.Add(vg.Point{Y: -5}), Max: at.Add(vg.Point{X: sample, Y: 5})})
		} else {
			line, _ := curveStyle(n - 1)
			c.StrokeLine2(line, at.X, at.Y, at.X+sample, at.Y)
		}
		c.FillText(keyStyle(), at.Add(vg.Point{X: sample + 6, Y: 1}), plotLabel(name))
		at.X += pitch
	}
}

func (d DensityPanel) draw(c draw.Canvas) {
	panel := newPanel(d.Title)
	panel.X.Min, panel.X.Max = d.From, d.To
	panel.Y.Min, panel.Y.Max = 0, 1.08*slices.Max(append(slices.Concat(d.Shares...), 0.001))
	panel.Y.Tick.Marker = plot.TickerFunc(shareTicks)
	if d.Ticks != nil {
		var ticks plot.ConstantTicks
		for _, at := range slices.Sorted(maps.Keys(d.Ticks)) {
			if at >= d.From && at <= d.To {
				ticks = append(ticks, plot.Tick{Value: at, Label: d.Ticks[at]})
			}
		}
		panel.X.Tick.Marker = ticks
	}
	panel.Add(painter(d.paint))
	panel.Draw(c)
}

func shareTicks(from, to float64) []plot.Tick {
	ticks := plot.DefaultTicks{}.Ticks(from, to)
	for i, tick := range ticks {
		if !tick.IsMinor() {
			ticks[i].Label = strconv.FormatFloat(100*tick.Value, 'f', -1, 32) + "%"
		}
	}
	return ticks
}

func (d DensityPanel) paint(c draw.Canvas, panel *plot.Plot) {
	x, y := panel.Transforms(&c)
	for n, shares := range d.Shares {
		edge := func(bin int) vg.Length { return x(d.From + (d.To-d.From)*float64(bin)/float64(len(shares))) }
		outline := []vg.Point{{X: x(d.From), Y: y(0)}}
		for bin, share := range shares {
			outline = append(outline, vg.Point{X: edge(bin), Y: y(share)}, vg.Point{X: edge(bin + 1), Y: y(share)})
		}
		outline = append(outline, vg.Point{X: x(d.To), Y: y(0)})
		if n == 0 {
			c.FillPolygon(densityShade(), outline)
			continue
		}
		line, _ := curveStyle(n - 1)
		line.Width = 1.1
		c.StrokeLines(line, outline)
	}
}
