package drawing

import (
	"image/color"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"sublet/internal/model/lease"
	"sublet/internal/model/timeline"
)

// WeekRow is one machine's history. It may reach outside the week.
type WeekRow struct {
	timeline.Machine
	Leases timeline.Spans
}

// disturbed returns the disturbed returns within the week.
func (r WeekRow) disturbed(week timeline.Span) []time.Time {
	var returns []time.Time
	for _, presence := range r.Presences.Touching(week) {
		back := presence.Start
		if week.Contains(back) && r.Leases.Overlaps(timeline.Span{Start: back.Add(-lease.DisturbWindow), End: back}) {
			returns = append(returns, back)
		}
	}
	return returns
}

// band is how one kind of span is drawn. The kinds differ in height and in
// lightness, so that colour is not needed to tell them apart.
type band struct {
	name   string
	fill   color.Color
	height vg.Length
	spans  func(WeekRow) timeline.Spans
}

func bands() []band {
	return []band{
		{"gap", color.Gray{Y: 140}, 2, func(r WeekRow) timeline.Spans { return r.Gaps }},
		{"lent", plotColor(0x56b4e9), 7, func(r WeekRow) timeline.Spans { return r.Leases }},
		{"owner present", color.Black, 13, func(r WeekRow) timeline.Spans { return r.Presences }},
	}
}

// paint keeps even the shortest span wide enough to see.
func (b band) paint(c draw.Canvas, from, to, middle vg.Length) {
	const leastWidth = 0.5
	fillBox(c, b.fill, vg.Rectangle{
		Min: vg.Point{X: from, Y: middle - b.height/2},
		Max: vg.Point{X: max(to, from+leastWidth), Y: middle + b.height/2},
	})
}

// paintDisturbed paints a triangle that points down at the given place.
func paintDisturbed(c draw.Canvas, tip vg.Point) {
	c.FillPolygon(plotColor(0xd55e00), []vg.Point{tip, tip.Add(vg.Point{X: -3.5, Y: 7}), tip.Add(vg.Point{X: 3.5, Y: 7})})
}

// across returns the place of an instant on the week's axis.
func (p ReplayPlot) across(t time.Time) float64 { return t.Sub(p.Week.Start).Hours() }

// days returns the calendar days of the week, cut to it.
func (p ReplayPlot) days() []timeline.Span {
	var days []timeline.Span
	for start := p.Week.Start; start.Before(p.Week.End); {
		// Where a zone has skipped a whole day, its midnight may not lie ahead.
		end := timeline.Midnight(start, 1, p.Zone)
		if !end.After(start) {
			end = start.Add(timeline.Day)
		}
		days, start = append(days, timeline.Span{Start: start, End: end}.Clip(p.Week)), end
	}
	return days
}

func (p ReplayPlot) drawWeek(c draw.Canvas) {
	const keyHeight = 26
	var days, machines plot.ConstantTicks
	for _, day := range p.days() {
		// A sliver of a day has no room for its name.
		if day.Duration() > p.Week.Duration()/14 {
			days = append(days, plot.Tick{Value: p.across(day.Start.Add(day.Duration() / 2)), Label: day.Start.In(p.Zone).Format("Mon 2 Jan")})
		}
	}
	for n, row := range p.Rows {
		machines = append(machines, plot.Tick{Value: float64(-n), Label: plotLabel(row.Name) + " "})
	}
	panel := newPanel("Presence and leases from " + p.Week.Start.In(p.Zone).Format("2 January 2006 (MST)"))
	panel.X.Min, panel.X.Max, panel.X.Tick.Marker = 0, p.across(p.Week.End), days
	panel.Y.Min, panel.Y.Max, panel.Y.Tick.Marker = 0.5-float64(len(p.Rows)), 0.6, machines
	panel.X.Tick.Length, panel.Y.Tick.Length, panel.X.Width, panel.Y.Width, panel.X.Padding = 0, 0, 0, 0, 3
	panel.Add(painter(p.paintRows))
	panel.Draw(draw.Crop(c, 0, 0, keyHeight, 0))
	drawWeekKey(c, vg.Point{X: c.Center().X - 190, Y: c.Min.Y + 7})
}

func (p ReplayPlot) paintRows(c draw.Canvas, panel *plot.Plot) {
	x, y := panel.Transforms(&c)
	at := func(t time.Time) vg.Length { return x(p.across(t)) }
	for _, day := range append(p.days(), timeline.Span{Start: p.Week.End}) {
		c.StrokeLine2(gridLine(), at(day.Start), c.Min.Y, at(day.Start), c.Max.Y)
	}
	for n, row := range p.Rows {
		middle := y(float64(-n))
		for _, band := range bands() {
			for _, span := range band.spans(row).Clip(p.Week) {
				band.paint(c, at(span.Start), at(span.End), middle)
			}
		}
		for _, back := range row.disturbed(p.Week) {
			paintDisturbed(c, vg.Point{X: at(back), Y: middle + 7})
		}
	}
}

func drawWeekKey(c draw.Canvas, at vg.Point) {
	const sample = 22
	words := func(name string) {
		c.FillText(keyStyle(), at.Add(vg.Point{X: sample + 5, Y: 1}), name)
		at.X += sample + keyStyle().Width(name) + 28
	}
	for _, band := range bands() {
		band.paint(c, at.X, at.X+sample, at.Y)
		words(band.name)
	}
	paintDisturbed(c, at.Add(vg.Point{X: sample - 4, Y: -3.5}))
	words("disturbed return")
}
