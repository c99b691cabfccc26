package backtest

import (
	"cmp"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"

	"sublet/internal/format/report"
	"sublet/internal/model/timeline"
	"sublet/internal/study/calibration"
)

// PlacementReport is a score as place prints it. A share of nothing is 0.
type PlacementReport struct {
	Machines int              `json:"machines"`
	Length   timeline.Seconds `json:"length_s"`
	Lead     timeline.Seconds `json:"lead_s"`
	Requests int              `json:"requests"`
	LeftOut  int              `json:"left_out"`
	// Likely is the share of requests that were given the chance Likely or more.
	Likely       float64           `json:"likely"`
	LikelyHeld   float64           `json:"likely_held"`
	Brier        float64           `json:"brier"`
	ProductBrier float64           `json:"product_brier"`
	Calibration  calibration.Curve `json:"calibration"`
	Interrupted  interrupted       `json:"interrupted"`
}

type interrupted struct {
	Jobs    int     `json:"jobs"`
	Placed  float64 `json:"placed"`
	Longest float64 `json:"idle_longest"`
	Random  float64 `json:"random_idle"`
}

// Report returns the score as it is printed, or an error if no request could be scored.
func (s PlacementScore) Report() (PlacementReport, error) {
	total, jobs := s.Chances.Total(), float64(max(1, s.Working.Jobs))
	if total.Count == 0 {
		return PlacementReport{}, fmt.Errorf("nothing to score: that needs %s with a known state, after the first 14 days; the trace has %s over %s",
			report.Count(s.Trial.Count, "machine"), report.Count(s.Machines, "machine"), timeline.SayDuration(s.History))
	}
	result := PlacementReport{
		Machines: s.Trial.Count, Length: timeline.Seconds(s.Trial.Length), Lead: timeline.Seconds(s.Trial.Lead), Requests: total.Count, LeftOut: s.Hidden,
		Likely: float64(s.Likely.Count) / float64(total.Count), Brier: total.Brier(), ProductBrier: s.Products.Total().Brier(),
		Calibration: s.Chances.Curve(),
		Interrupted: interrupted{s.Working.Jobs, s.Working.Chosen / jobs, s.Working.Longest / jobs, s.Working.Random / jobs},
	}
	if s.Likely.Count > 0 {
		result.LikelyHeld = s.Likely.Observed()
	}
	return result, nil
}

// Describe writes the report as text.
func (s PlacementReport) Describe(w io.Writer) error {
	fmt.Fprintf(w, "%s for %s, asked for once an hour: %s requests, and %s more left out for gaps or too few machines.\n",
		report.Count(s.Machines, "machine"), s.Length, humanize.Comma(int64(s.Requests)), humanize.Comma(int64(s.LeftOut)))
	fmt.Fprintf(w, "%s were given a chance of %.0f%% or more", report.Percent(s.Likely), 100*Likely)
	if s.Likely > 0 {
		fmt.Fprintf(w, ", and %s of those held", report.Percent(s.LikelyHeld))
	}
	fmt.Fprintf(w, ".\nThe Brier score is %.4f, and %.4f for the product of the machines' chances.\n\n", s.Brier, s.ProductBrier)
	err := s.Calibration.Table("Chance", "Requests", "Given", "Held").Write(w)
	if s.Interrupted.Jobs == 0 {
		return err
	}
	fmt.Fprintf(w, "\nInterrupted, of %s jobs on one machine that start from 09:00 to 16:00 on weekdays:\n", humanize.Comma(int64(s.Interrupted.Jobs)))
	return cmp.Or(err, report.Table{
		{"Placed", report.Percent(s.Interrupted.Placed)},
		{"On the machine idle longest", report.Percent(s.Interrupted.Longest)},
		{"On a random idle machine", report.Percent(s.Interrupted.Random)},
	}.Write(w))
}
