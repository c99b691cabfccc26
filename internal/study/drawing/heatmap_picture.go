package drawing

import (
	"fmt"
	"image/color"
	"io"
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"sublet/internal/format/report"
)

// The heat map's measures, in points.
const (
	heatFrame     = 100
	heatKeyHeight = 24
	// Rows are as high as fills heatBody, but within these bounds.
	heatBody, heatLowRow, heatHighRow = 1600, 1, 30
	// heatNameHeight is the room that a row's name needs.
	heatNameHeight = 11
)

// heatColour runs from pale yellow to dark red in ten steps. Each is darker
// than the last, so the picture also reads in grey.
func heatColour(chance float64) color.Color {
	steps := [...]color.RGBA{
		{255, 252, 235, 255}, {255, 237, 170, 255}, {254, 215, 125, 255}, {254, 180, 85, 255}, {250, 143, 62, 255},
		{240, 100, 48, 255}, {216, 58, 38, 255}, {180, 28, 36, 255}, {135, 8, 36, 255}, {80, 0, 28, 255},
	}
	return steps[min(int(chance*10), len(steps)-1)]
}

// WritePicture draws the map as "png" or "svg": one machine's days against
// their hours, or a row for each of several.
func (m HeatMap) WritePicture(w io.Writer, format string) error {
	rows, ticks := m.Rows, m.midnights()
	if len(rows) == 1 {
		rows, ticks = m.days(rows[0].Chances), nil
		for hour := 0; hour < heatDayHours; hour += 3 {
			ticks = append(ticks, plot.Tick{Value: float64(hour), Label: fmt.Sprintf("%02d:00", hour)})
		}
	}
	rowHeight := min(max(heatBody/float64(len(rows)), heatLowRow), heatHighRow)
	height := vg.Length(heatFrame + rowHeight*float64(len(rows)))
	return writePicture(w, format, plotWidth, height, func(page draw.Canvas) {
		heatPanel(report.Plain(m.Title), rows, ticks, int(math.Ceil(heatNameHeight/rowHeight))).
			Draw(draw.Crop(page, plotMargin, -plotMargin, plotMargin+heatKeyHeight, -plotMargin))
		drawHeatKey(page)
	})
}

// midnights returns a tick at the start of each day, with as many named as fit.
func (m HeatMap) midnights() []plot.Tick {
	const mostNames = 10
	var ticks []plot.Tick
	every := 1 + len(m.Hours)/heatDayHours/mostNames
	for i, hour := range m.Hours {
		if i == 0 && hour.Hour() == 0 || i > 0 && hour.Day() != m.Hours[i-1].Day() {
			tick := plot.Tick{Value: float64(i)}
			if len(ticks)%every == 0 {
				tick.Label = hour.Format("Mon 2 Jan 15:04")
			}
			ticks = append(ticks, tick)
		}
	}
	return ticks
}

func heatPanel(title string, rows []HeatRow, ticks []plot.Tick, nameEvery int) *plot.Plot {
	panel := newPanel(title)
	var names []plot.Tick
	for i := 0; i < len(rows); i += nameEvery {
		names = append(names, plot.Tick{Value: -float64(i) - 0.5, Label: plotLabel(rows[i].Name)})
	}
	panel.X.Min, panel.X.Max, panel.X.Tick.Marker = 0, float64(len(rows[0].Chances)), plot.ConstantTicks(ticks)
	panel.Y.Min, panel.Y.Max, panel.Y.Tick.Marker = -float64(len(rows)), 0, plot.ConstantTicks(names)
	panel.Add(painter(func(c draw.Canvas, panel *plot.Plot) {
		x, y := panel.Transforms(&c)
		for i, row := range rows {
			for from, to := 0, 1; from < len(row.Chances); from, to = to, to+1 {
				if row.Chances[from] < 0 {
					continue
				}
				// Hours of one colour are one box, which keeps a fleet's SVG small.
				fill := heatColour(row.Chances[from])
				for to < len(row.Chances) && row.Chances[to] >= 0 && heatColour(row.Chances[to]) == fill {
					to++
				}
				fillBox(c, fill, vg.Rectangle{Min: vg.Point{X: x(float64(from)), Y: y(-float64(i + 1))}, Max: vg.Point{X: x(float64(to)), Y: y(-float64(i))}})
			}
		}
		for _, tick := range ticks {
			c.StrokeLine2(gridLine(), x(tick.Value), c.Min.Y, x(tick.Value), c.Max.Y)
		}
	}))
	return panel
}

func drawHeatKey(page draw.Canvas) {
	const step, box = 70, 12
	for tenth := range 10 {
		corner := vg.Point{X: vg.Length((plotWidth-10*step)/2 + tenth*step), Y: plotMargin}
		fillBox(page, heatColour((float64(tenth)+0.5)/10), vg.Rectangle{Min: corner, Max: corner.Add(vg.Point{X: box, Y: box})})
		page.FillText(keyStyle(), corner.Add(vg.Point{X: box + 4, Y: box / 2}), fmt.Sprintf("%d-%d%%", 10*tenth, 10*tenth+10))
	}
}
