package drawing

import (
	"io"
	"slices"
	"time"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"sublet/internal/model/timeline"
	"sublet/internal/study/replay"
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

const plottedMachines = 12

// NewReplayPlot draws the curves of the results, and the leases of the first.
// It shows the week in which the trace's median return falls, which is more
// typical than its first or last, for machines spread over those in use then.
func NewReplayPlot(results []replay.Result) ReplayPlot {
	chosen, trace := results[0], results[0].Trial.Trace
	var starts []int64
	for _, machine := range trace {
		for _, presence := range machine.Presences {
			starts = append(starts, presence.Start.Unix())
		}
	}
	slices.Sort(starts)
	zone := chosen.Settings.Zone
	middle := time.Unix(starts[len(starts)/2], 0)
	sinceMonday := timeline.LocalAt(middle, zone).Day() % 7
	week := timeline.Span{Start: timeline.Midnight(middle, -sinceMonday, zone), End: timeline.Midnight(middle, 7-sinceMonday, zone)}

	used := slices.DeleteFunc(slices.Clone(trace), func(m timeline.Machine) bool { return !m.Presences.Overlaps(week) })
	rows := make([]WeekRow, min(len(used), plottedMachines))
	for i := range rows {
		m := used[i*len(used)/len(rows)]
		rows[i] = WeekRow{m, chosen.Leases[m.Name]}
	}
	return ReplayPlot{Curves: curvesOf(results), Week: week, Zone: zone, Rows: rows}
}

func curvesOf(results []replay.Result) (curves []Curve) {
	point := func(s replay.Score) Point { return Point{Harvest: s.Harvest(), Disturbed: 1 - s.Predicted()} }
	for _, result := range results {
		if result.Curve == nil {
			continue
		}
		curve := Curve{Name: result.Settings.Name, Chosen: point(result.Score)}
		for _, score := range result.Curve {
			curve.Points = append(curve.Points, point(score))
		}
		curve.Points = append(curve.Points, curve.Chosen)
		curves = append(curves, curve)
	}
	return curves
}
