// Package drawing draws results as PNG or SVG pictures, and the heat map also on a
// terminal. Each kind has its own file.
package drawing

import (
	"fmt"
	"image/color"
	"io"
	"path/filepath"
	"strings"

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
