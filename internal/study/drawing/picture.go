// Package drawing draws results as PNG or SVG pictures, and the heat map also on a
// terminal. Each kind has its own file.
package drawing

import (
	"fmt"
	"image/color"
	"io"
	"path/filepath"
	"strings"
	"unicode"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgsvg"
)

// PictureFormat returns "png" or "svg", by the ending of a file's name.
func PictureFormat(path string) (string, error) {
	format := strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
	if format != "png" && format != "svg" {
		return "", fmt.Errorf("%q: a picture's name must end in .png or .svg", path)
	}
	return format, nil
}

// writePicture has paint draw on a white page, and writes that as "png" or "svg".
func writePicture(w io.Writer, format string, width, height vg.Length, paint func(page draw.Canvas)) error {
	var canvas vg.CanvasWriterTo
	switch format {
	case "png":
		canvas = vgimg.PngCanvas{Canvas: vgimg.NewWith(vgimg.UseWH(width, height), vgimg.UseDPI(plotDPI))}
	case "svg":
		canvas = vgsvg.New(width, height)
	default:
		return fmt.Errorf("there is no picture format %q; choose png or svg", format)
	}
	page := draw.New(canvas)
	fillBox(page, color.White, page.Rectangle)
	paint(page)
	_, err := canvas.WriteTo(w)
	return err
}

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

// curveStyle returns the look of the nth curve. The colours are Okabe and Ito's,
// which stay apart under each kind of colour blindness, less their yellow.
func curveStyle(n int) (draw.LineStyle, draw.GlyphStyle) {
	styles := []struct {
		rgb    uint32
		dashes []vg.Length
		shape  draw.GlyphDrawer
	}{
		{0x0072b2, nil, draw.CircleGlyph{}},
		{0xd55e00, []vg.Length{7, 3}, draw.BoxGlyph{}},
		{0x000000, []vg.Length{1.5, 2.5}, draw.PyramidGlyph{}},
		{0x009e73, []vg.Length{8, 2, 2, 2}, draw.SquareGlyph{}},
		{0xcc79a7, []vg.Length{3, 3}, draw.TriangleGlyph{}},
		{0xe69f00, []vg.Length{13, 3}, draw.CrossGlyph{}},
		{0x56b4e9, []vg.Length{7, 2, 2, 2, 2, 2}, draw.PlusGlyph{}},
	}
	style := styles[n%len(styles)]
	ink := plotColor(style.rgb)
	return draw.LineStyle{Color: ink, Width: 1.6, Dashes: style.dashes}, draw.GlyphStyle{Color: ink, Radius: 3.2, Shape: style.shape}
}
