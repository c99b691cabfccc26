package drawing

import (
	"io"
	"time"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"sublet/internal/model/timeline"
)

// ReplayPlot is the picture of a replay: above, each policy's curve of harvest
// against returns disturbed; below, a week of presence and leases. A part that
// has no curves, or no rows, is left out.
type ReplayPlot struct {
	// Curves are told apart by colour, dashes and marks, up to seven of them.
	Curves []Curve
	Week   timeline.Span
	Zone   *time.Location
	// Rows are drawn from the top.
	Rows []WeekRow
}

// The picture's measures, in points.
const (
	plotCurveHeight = 360
	plotRowHeight   = 24
	// plotWeekFrame is the room for the week's title, days and key.
	plotWeekFrame = 80
)

// Write draws the picture as "png" or "svg".
func (p ReplayPlot) Write(w io.Writer, format string) error {
	var above, below vg.Length
	if len(p.Rows) > 0 && !p.Week.Empty() {
		below = vg.Length(plotWeekFrame + 2*plotMargin + plotRowHeight*len(p.Rows))
	}
	if len(p.Curves) > 0 || below == 0 {
		above = plotCurveHeight
	}
	return writePicture(w, format, plotWidth, above+below, func(page draw.Canvas) {
		if above > 0 {
			p.drawCurves(draw.Crop(page, plotMargin, -plotMargin, below+plotMargin, -plotMargin))
		}
		if below > 0 {
			p.drawWeek(draw.Crop(page, plotMargin, -plotMargin, plotMargin, -above-plotMargin))
		}
	})
}
