package cli

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"sublet/internal/format/report"
	"sublet/internal/model/placement"
	"sublet/internal/model/timeline"
)

// placeScore is a score as place prints it. A share of nothing is 0.
type placeScore struct {
	Machines int              `json:"machines"`
	Length   timeline.Seconds `json:"length_s"`
	Lead     timeline.Seconds `json:"lead_s"`
	Requests int              `json:"requests"`
	LeftOut  int              `json:"left_out"`
	// Likely is the share of requests that were given placement.Likely or more.
	Likely       float64       `json:"likely"`
	LikelyHeld   float64       `json:"likely_held"`
	Brier        float64       `json:"brier"`
	ProductBrier float64       `json:"product_brier"`
	Calibration  []scoredTenth `json:"calibration"`
	Interrupted  interrupted   `json:"interrupted"`
}

type interrupted struct {
	Jobs    int     `json:"jobs"`
	Placed  float64 `json:"placed"`
	Longest float64 `json:"idle_longest"`
	Random  float64 `json:"random_idle"`
}

func (f *placeFlags) printScore(cmd *cobra.Command, q placement.Question, trace timeline.Trace, now time.Time) error {
	trial := placement.Trial{Count: q.Count, Length: time.Duration(q.Length)}
	if f.from != "" {
		var err error
		if trial.Lead, err = parseDuration(f.from); err != nil {
			return usagef("with --score, --from is the time from each request to its start, like 1d")
		}
	}
	progress := report.NewProgress(cmd.ErrOrStderr(), "Walking forward")
	score := trial.Score(trace, now.Location(), progress.Set)
	progress.Clear()
	total, jobs := score.Chances.Total(), float64(max(1, score.Working.Jobs))
	if total.Count == 0 {
		return fmt.Errorf("nothing to score: that needs %s with a known state, after the first 14 days; the trace has %s over %s",
			report.Count(q.Count, "machine"), report.Count(len(trace), "machine"), timeline.SayDuration(trace.Extent().Duration()))
	}
	result := placeScore{
		Machines: q.Count, Length: q.Length, Lead: timeline.Seconds(trial.Lead), Requests: total.Count, LeftOut: score.Hidden,
		Likely: float64(score.Likely.Count) / float64(total.Count), Brier: total.Brier(), ProductBrier: score.Products.Total().Brier(),
		Calibration: scoreTenths(&score.Chances),
		Interrupted: interrupted{score.Working.Jobs, score.Working.Chosen / jobs, score.Working.Longest / jobs, score.Working.Random / jobs},
	}
	if score.Likely.Count > 0 {
		result.LikelyHeld = score.Likely.Observed()
	}
	return f.out.print(cmd, result, result.describe)
}

func (s placeScore) describe(w io.Writer) error {
	fmt.Fprintf(w, "%s for %s, asked for once an hour: %s requests, and %s more left out for gaps or too few machines.\n",
		report.Count(s.Machines, "machine"), s.Length, humanize.Comma(int64(s.Requests)), humanize.Comma(int64(s.LeftOut)))
	fmt.Fprintf(w, "%s were given a chance of %.0f%% or more", report.Percent(s.Likely), 100*placement.Likely)
	if s.Likely > 0 {
		fmt.Fprintf(w, ", and %s of those held", report.Percent(s.LikelyHeld))
	}
	fmt.Fprintf(w, ".\nThe Brier score is %.4f, and %.4f for the product of the machines' chances.\n\n", s.Brier, s.ProductBrier)
	tenths := tenthsTable(s.Calibration)
	tenths[0] = []string{"Chance", "Requests", "Given", "Held"}
	err := tenths.Write(w)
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
