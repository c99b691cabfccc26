// Package calibration sets forecast chances against what happened.
package calibration

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"sublet/internal/format/report"
)

// Errors sums up chances against what happened. Its ratios need a Count above 0.
type Errors struct {
	Count                      int
	chances, outcomes, squares float64
}

// Note adds a chance, and its outcome of 0 or 1.
func (e *Errors) Note(chance, outcome float64) {
	e.Add(Errors{1, chance, outcome, (chance - outcome) * (chance - outcome)})
}

// Add adds those of other forecasts.
func (e *Errors) Add(o Errors) {
	*e = Errors{e.Count + o.Count, e.chances + o.chances, e.outcomes + o.outcomes, e.squares + o.squares}
}

// Brier returns the mean squared difference between chance and outcome.
func (e Errors) Brier() float64 { return e.squares / float64(e.Count) }

// Forecast returns the mean chance.
func (e Errors) Forecast() float64 { return e.chances / float64(e.Count) }

// Observed returns the share that came true.
func (e Errors) Observed() float64 { return e.outcomes / float64(e.Count) }

// Tenths sorts chances into tenths.
type Tenths [10]Errors

// Note adds a chance to its tenth, with its outcome of 0 or 1.
func (c *Tenths) Note(chance, outcome float64) {
	c[min(int(chance*10), 9)].Note(chance, outcome)
}

// Add adds those of other forecasts.
func (c *Tenths) Add(other *Tenths) {
	for i := range c {
		c[i].Add(other[i])
	}
}

// Total returns the errors of all tenths together.
func (c *Tenths) Total() (total Errors) {
	for _, tenth := range c {
		total.Add(tenth)
	}
	return total
}

// Tenth is one of Tenths, as it is reported.
type Tenth struct {
	From     float64 `json:"from"`
	Count    int     `json:"count"`
	Forecast float64 `json:"forecast"`
	Observed float64 `json:"observed"`
}

// Curve is the tenths that are not empty.
type Curve []Tenth

// Curve returns the tenths as they are reported.
func (c *Tenths) Curve() (curve Curve) {
	for i, tenth := range c {
		if tenth.Count > 0 {
			curve = append(curve, Tenth{float64(i) / 10, tenth.Count, tenth.Forecast(), tenth.Observed()})
		}
	}
	return curve
}

// MeanMiss returns the distance between forecast and observed, weighing each tenth by its count.
func (c Curve) MeanMiss() float64 {
	var miss, count float64
	for _, t := range c {
		miss += float64(t.Count) * max(t.Forecast-t.Observed, t.Observed-t.Forecast)
		count += float64(t.Count)
	}
	return miss / count
}

// Table returns a row for each tenth, under the four headings.
func (c Curve) Table(headings ...string) report.Table {
	table := report.Table{headings}
	for _, t := range c {
		table.Add(fmt.Sprintf("%.0f-%.0f%%", 100*t.From, 100*t.From+10), humanize.Comma(int64(t.Count)), report.Percent(t.Forecast), report.Percent(t.Observed))
	}
	return table
}
