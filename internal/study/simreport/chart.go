package simreport

import (
	"fmt"
	"math"
	"strings"

	"sublet/internal/format/report"
)

// The drawing area of a line chart, in the units of its SVG view box.
const (
	chartLeft, chartRight = 64.0, 696.0
	chartTop, chartBottom = 12.0, 212.0
)

// chart is a figure of a page. It has lines or bars, and the nth series of
// either has the nth colour.
type chart struct {
	Title, Caption string
	Legend         []string
	// Lines are SVG point lists.
	Lines          []string
	XTicks, YTicks []chartTick
	Rows           []barRow
}

// chartTick is a label at a coordinate of the view box.
type chartTick struct {
	At    float64
	Label string
}

type barRow struct {
	Label string
	Bars  []bar
}

// bar runs between two values, which scaleBars turns into percentages.
type bar struct {
	From, To float64
	Label    string
}

// Width returns the bar's length.
func (b bar) Width() float64 { return b.To - b.From }

// scaleBars fits the longest bar to the room that its label leaves.
func (c *chart) scaleBars() {
	const room = 70
	longest := math.SmallestNonzeroFloat64
	for _, row := range c.Rows {
		for _, b := range row.Bars {
			longest = max(longest, b.To)
		}
	}
	for _, row := range c.Rows {
		for i, b := range row.Bars {
			row.Bars[i].From, row.Bars[i].To = b.From/longest*room, b.To/longest*room
		}
	}
}

// plot draws series of one length, whose points are evenly spaced, on an axis
// from zero. A NaN is a point that is left out.
func (c *chart) plot(unit string, series ...[]float64) {
	var highest float64
	for _, values := range series {
		for _, v := range values {
			if v > highest {
				highest = v
			}
		}
	}
	step := report.RoundStep(highest / 5)
	steps := max(1, math.Ceil(highest/step))
	y := func(v float64) float64 { return chartBottom - (chartBottom-chartTop)*v/(steps*step) }
	for i := range int(steps) + 1 {
		v := float64(i) * step
		c.YTicks = append(c.YTicks, chartTick{y(v), fmt.Sprintf("%.6g%s", v, unit)})
	}
	for _, values := range series {
		var points []string
		for i, v := range values {
			if !math.IsNaN(v) {
				points = append(points, fmt.Sprintf("%.1f,%.1f", chartX(i, len(values)), y(v)))
			}
		}
		// A lone point is drawn only as a line to itself.
		if len(points) == 1 {
			points = append(points, points[0])
		}
		c.Lines = append(c.Lines, strings.Join(points, " "))
	}
}

// mark labels the ith of n points.
func (c *chart) mark(i, n int, label string) {
	c.XTicks = append(c.XTicks, chartTick{chartX(i, n), label})
}

func chartX(i, n int) float64 {
	return chartLeft + (chartRight-chartLeft)*float64(i)/float64(max(1, n-1))
}
