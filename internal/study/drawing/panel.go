package drawing

import (
	"image/color"
	"strings"
	"unicode"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// The measures that all pictures share. Lengths are in points.
const (
	plotWidth  = 800
	plotMargin = 12
	plotDPI    = 144
	// plotLabelRunes is where a name is cut, to leave room for the data.
	plotLabelRunes = 32
)

func fillBox(c draw.Canvas, fill color.Color, box vg.Rectangle) {
	c.SetColor(fill)
	c.Fill(box.Path())
}

func plotColor(rgb uint32) color.Color {
	return color.RGBA{R: uint8(rgb >> 16), G: uint8(rgb >> 8), B: uint8(rgb), A: 0xff}
}

func plotFont(size vg.Length) font.Font {
	return font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
}

func newPanel(title string) *plot.Plot {
	panel := plot.New()
	panel.Title.Text, panel.Title.TextStyle.Font, panel.Title.Padding = title, plotFont(13), 8
	for _, axis := range []*plot.Axis{&panel.X, &panel.Y} {
		axis.Label.TextStyle.Font, axis.Tick.Label.Font, axis.Label.Padding, axis.Padding = plotFont(11), plotFont(10), 4, 0
	}
	return panel
}

// keyStyle is for the words of a key, which stand to the right of their marks.
func keyStyle() text.Style {
	return text.Style{Color: color.Black, Font: plotFont(11), YAlign: text.YCenter, Handler: plot.DefaultTextHandler}
}

// plotLabel makes a name fit on one short line. A long one loses its middle,
// since the names in a fleet tend to differ at the end.
func plotLabel(name string) string {
	runes := []rune(strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return unicode.ReplacementChar
		}
		return r
	}, name))
	if len(runes) <= plotLabelRunes {
		return string(runes)
	}
	return string(runes[:plotLabelRunes/2]) + "…" + string(runes[len(runes)-plotLabelRunes/2+1:])
}

// painter makes a function into a plot.Plotter.
type painter func(draw.Canvas, *plot.Plot)

func (paint painter) Plot(c draw.Canvas, panel *plot.Plot) { paint(c, panel) }

func gridLine() draw.LineStyle { return draw.LineStyle{Color: color.Gray{Y: 215}, Width: 0.5} }
