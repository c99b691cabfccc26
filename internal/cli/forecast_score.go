package cli

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"sublet/internal/format"
	"sublet/internal/format/report"
	"sublet/internal/model/forecast/week"
	"sublet/internal/model/timeline"
)

// forecastScore is a score as forecast prints it. With nothing to score, it has
// only a note.
type forecastScore struct {
	Model       string        `json:"model"`
	Weeks       int           `json:"weeks"`
	Note        string        `json:"note,omitempty"`
	All         scoredPart    `json:"all,omitzero"`
	Rooms       []scoredPart  `json:"rooms,omitempty"`
	Periods     []scoredPart  `json:"periods,omitempty"`
	Calibration []scoredTenth `json:"calibration,omitempty"`
	Stays       []scoredStay  `json:"stays,omitempty"`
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

type scoredTenth struct {
	From     float64 `json:"from"`
	Count    int     `json:"count"`
	Forecast float64 `json:"forecast"`
	Observed float64 `json:"observed"`
}

type scoredStay struct {
	Hours        int           `json:"length_h"`
	Brier        float64       `json:"brier"`
	ProductBrier float64       `json:"product_brier"`
	Calibration  []scoredTenth `json:"calibration"`
}

func (f *forecastFlags) printScore(cmd *cobra.Command, trace timeline.Trace, zone *time.Location) error {
	var splits []time.Time
	for _, text := range f.splits {
		split, err := format.ParseTime(text, zone)
		if err != nil {
			return usagef("--split: %w", err)
		}
		splits = append(splits, split)
	}
	score := week.Model(f.model).Score(trace, zone, splits)
	result := forecastScore{Model: f.model, Weeks: score.Weeks, Calibration: scoreTenths(&score.Hours)}
	if score.Weeks == 0 {
		result.Note = fmt.Sprintf("Nothing to score yet: the history covers %s. Scoring starts on the first Monday after 14 days, and leaves out gaps.",
			timeline.SayDuration(trace.Extent().Duration()))
	} else {
		result.All = scorePart(score.All)
	}
	for _, part := range score.Rooms {
		result.Rooms = append(result.Rooms, scorePart(part))
	}
	for _, part := range score.Periods {
		result.Periods = append(result.Periods, scorePart(part))
	}
	for k, hours := range week.StayHours() {
		if total := score.Stays[k].Total(); total.Count > 0 {
			result.Stays = append(result.Stays, scoredStay{hours, total.Brier(), score.Products[k].Total().Brier(), scoreTenths(&score.Stays[k])})
		}
	}
	return f.out.print(cmd, result, result.describe)
}

func scorePart(part week.Part) scoredPart {
	scored := scoredPart{part.Name, part.Errors.Count, part.Errors.Observed(), part.Errors.Brier(), part.Baseline.Brier(), []scoredMode{}}
	for mode, jobs := range part.Jobs {
		if jobs.Count > 0 {
			scored.Modes = append(scored.Modes, scoredMode{week.Mode(mode).String(), jobs.Count, jobs.HitRatio(), jobs.Critical(), jobs.Usage()})
		}
	}
	return scored
}

// scoreTenths leaves out the tenths that are empty.
func scoreTenths(c *week.Calibration) []scoredTenth {
	var tenths []scoredTenth
	for i, tenth := range c {
		if tenth.Count > 0 {
			tenths = append(tenths, scoredTenth{float64(i) / 10, tenth.Count, tenth.Forecast(), tenth.Observed()})
		}
	}
	return tenths
}

func (s forecastScore) describe(w io.Writer) error {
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
		section("Calibration of the hourly chances.", tenthsTable(s.Calibration)),
	)
	if len(s.Stays) == 0 {
		return err
	}
	stays := report.Table{{"For", "Brier", "As a product of hours", "Mean miss of a tenth"}}
	for _, stay := range s.Stays {
		stays.Add(fmt.Sprintf("%d h", stay.Hours), fmt.Sprintf("%.4f", stay.Brier), fmt.Sprintf("%.4f", stay.ProductBrier),
			fmt.Sprintf("%.1f points", 100*meanMiss(stay.Calibration)))
	}
	return cmp.Or(err, section("The chance of staying free.", stays))
}

func tenthsTable(tenths []scoredTenth) report.Table {
	table := report.Table{{"Tenth", "Hours", "Forecast", "Observed"}}
	for _, t := range tenths {
		table.Add(fmt.Sprintf("%.0f-%.0f%%", 100*t.From, 100*t.From+10), humanize.Comma(int64(t.Count)), report.Percent(t.Forecast), report.Percent(t.Observed))
	}
	return table
}

// meanMiss weighs each tenth by its count.
func meanMiss(tenths []scoredTenth) float64 {
	var miss, count float64
	for _, t := range tenths {
		miss += float64(t.Count) * max(t.Forecast-t.Observed, t.Observed-t.Forecast)
		count += float64(t.Count)
	}
	return miss / count
}
