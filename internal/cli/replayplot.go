package cli

import (
	"slices"
	"time"

	"sublet/internal/model/lease"
	"sublet/internal/model/timeline"
	"sublet/internal/study/drawing"
)

const plottedMachines = 12

func curveOf(tuner *lease.Tuner, chosen lease.Result) drawing.Curve {
	point := func(s lease.Score) drawing.Point {
		return drawing.Point{Harvest: s.Harvest(), Disturbed: 1 - s.Predicted()}
	}
	curve := drawing.Curve{Name: chosen.Settings.Name, Chosen: new(point(chosen.Score))}
	for _, score := range append(tuner.Curve(min(0.5, chosen.Score.Harvest())), chosen.Score) {
		curve.Points = append(curve.Points, point(score))
	}
	return curve
}

// plotOf shows the week in which the trace's median return falls, which is more
// typical than its first or last, for machines spread over those in use then.
func plotOf(trace timeline.Trace, chosen lease.Result, curves []drawing.Curve) drawing.ReplayPlot {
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
	rows := make([]drawing.WeekRow, min(len(used), plottedMachines))
	for i := range rows {
		m := used[i*len(used)/len(rows)]
		rows[i] = drawing.WeekRow{Machine: m.Name, Presences: m.Presences, Gaps: m.Gaps, Leases: chosen.Leases[m.Name]}
	}
	return drawing.ReplayPlot{Curves: curves, Week: week, Zone: zone, Rows: rows}
}
