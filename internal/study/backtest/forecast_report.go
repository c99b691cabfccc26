package backtest

import (
	"cmp"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"

	"sublet/internal/format/report"
	"sublet/internal/model/forecast/week"
	"sublet/internal/model/timeline"
	"sublet/internal/study/calibration"
)

// ForecastReport is a score as forecast prints it. With nothing to score, it has
// only a note.
type ForecastReport struct {
	Model       string            `json:"model"`
	Weeks       int               `json:"weeks"`
	Note        string            `json:"note,omitempty"`
	All         scoredPart        `json:"all,omitzero"`
	Rooms       []scoredPart      `json:"rooms,omitempty"`
	Periods     []scoredPart      `json:"periods,omitempty"`
	Calibration calibration.Curve `json:"calibration,omitempty"`
	Stays       []scoredStay      `json:"stays,omitempty"`
}

type scoredPart struct {
	Name           string       `json:"name"`
	Hours          int          `json:"hours"`
	Busy           float64      `json:"busy"`
	Brier          float64      `json:"brier"`
	FrequencyBrier float64      `json:"frequency_brier"`
	Modes          []scoredMode `json:"modes"`
}

type scoredMode struct {
	Mode     string  `json:"mode"`
	Jobs     int     `json:"jobs"`
	HitRatio float64 `json:"hit_ratio"`
	Critical float64 `json:"critical_failures"`
	Usage    float64 `json:"usage"`
}

type scoredStay struct {
	Hours        int               `json:"length_h"`
	Brier        float64           `json:"brier"`
	ProductBrier float64           `json:"product_brier"`
	Calibration  calibration.Curve `json:"calibration"`
}

// Report returns the score as it is printed.
func (s ForecastScore) Report() ForecastReport {
	result := ForecastReport{Model: string(s.Model), Weeks: s.Weeks, Calibration: s.Hours.Curve()}
	if s.Weeks == 0 {
		result.Note = fmt.Sprintf("Nothing to score yet: the history covers %s. Scoring starts on the first Monday after 14 days, and leaves out gaps.",
			timeline.SayDuration(s.History))
	} else {
		result.All = scorePart(s.All)
	}
	for _, part := range s.Rooms {
		result.Rooms = append(result.Rooms, scorePart(part))
	}
	for _, part := range s.Periods {
		result.Periods = append(result.Periods, scorePart(part))
	}
	for k, hours := range StayHours() {
		if total := s.Stays[k].Total(); total.Count > 0 {
			result.Stays = append(result.Stays, scoredStay{hours, total.Brier(), s.Products[k].Total().Brier(), s.Stays[k].Curve()})
		}
	}
	return result
}

func scorePart(part Part) scoredPart {
	scored := scoredPart{part.Name, part.Errors.Count, part.Errors.Observed(), part.Errors.Brier(), part.Baseline.Brier(), []scoredMode{}}
	for mode, jobs := range part.Jobs {
		if jobs.Count > 0 {
			share := func(n int) float64 { return float64(n) / float64(jobs.Count) }
			scored.Modes = append(scored.Modes, scoredMode{week.Mode(mode).String(), jobs.Count, share(jobs.hits), share(jobs.critical), share(jobs.busy)})
		}
	}
	return scored
}

// Describe writes the report as text.
func (s ForecastReport) Describe(w io.Writer) error {
	if s.Weeks == 0 {
		_, err := fmt.Fprintln(w, s.Note)
		return err
	}
	briers := report.Table{{"", "Hours", "Busy", "Brier", "frequency"}}
	jobs := report.Table{{"", "Mode", "Hit ratio", "Critical", "Usage"}}
	add := func(name string, part scoredPart) {
		briers.Add(name, humanize.Comma(int64(part.Hours)), report.Percent(part.Busy), fmt.Sprintf("%.4f", part.Brier), fmt.Sprintf("%.4f", part.FrequencyBrier))
		for _, mode := range part.Modes {
			jobs.Add(name, mode.Mode, report.Percent(mode.HitRatio), report.Percent(mode.Critical), report.Percent(mode.Usage))
			name = ""
		}
	}
	add("All", s.All)
	for _, room := range s.Rooms {
		if len(s.Rooms) > 1 {
			add("Room "+cmp.Or(room.Name, "(none)"), room)
		}
	}
	for _, period := range s.Periods {
		if len(s.Periods) > 1 {
			add("From "+period.Name, period)
		}
	}
	section := func(title string, table report.Table) error {
		fmt.Fprintf(w, "\n%s\n", title)
		return table.Write(w)
	}
	fmt.Fprintf(w, "Model %s, over %s, each forecast at the start of its Monday.\n", s.Model, report.Count(s.Weeks, "week"))
	err := cmp.Or(
		section("Brier score of the hourly chances, beside that of the baseline. Lower is better.", briers),
		section("Two-hour jobs. A critical failure was forecast idle, and was busy.", jobs),
		section("Calibration of the hourly chances.", s.Calibration.Table("Tenth", "Hours", "Forecast", "Observed")),
	)
	if len(s.Stays) == 0 {
		return err
	}
	stays := report.Table{{"For", "Brier", "As a product of hours", "Mean miss of a tenth"}}
	for _, stay := range s.Stays {
		stays.Add(fmt.Sprintf("%d h", stay.Hours), fmt.Sprintf("%.4f", stay.Brier), fmt.Sprintf("%.4f", stay.ProductBrier),
			fmt.Sprintf("%.1f points", 100*stay.Calibration.MeanMiss()))
	}
	return cmp.Or(err, section("The chance of staying free.", stays))
}
