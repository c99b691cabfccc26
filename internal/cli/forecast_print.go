package cli

import (
	"encoding/csv"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format/report"
	"sublet/internal/format/table"
	"sublet/internal/model/forecast/week"
	"sublet/internal/model/timeline"
	"sublet/internal/study/backtest"
	"sublet/internal/study/drawing"
)

func chanceCell(p float64) string { return strconv.FormatFloat(roundChance(p), 'f', -1, 64) }

type forecastHour struct {
	Start time.Time `json:"start"`
	Busy  float64   `json:"p_busy"`
}

type forecastMachine struct {
	Machine string         `json:"machine"`
	Hours   []forecastHour `json:"hours,omitempty"`
	Free    *float64       `json:"p_free,omitempty"`
}

// forecastResult has each machine's hours, or its chance of staying free from
// Start to End.
type forecastResult struct {
	Model    string            `json:"model"`
	At       time.Time         `json:"at"`
	Start    time.Time         `json:"start,omitzero"`
	End      time.Time         `json:"end,omitzero"`
	Machines []forecastMachine `json:"machines"`
}

func (f *forecastFlags) printHours(cmd *cobra.Command, heat drawing.HeatMap, at time.Time) error {
	w := cmd.OutOrStdout()
	switch {
	case f.csv:
		rows := csv.NewWriter(w)
		// The writer keeps its first error until it is flushed.
		_ = rows.Write([]string{"machine", "start", "p_busy"})
		for _, row := range heat.Rows {
			for i, start := range heat.Hours {
				_ = rows.Write([]string{table.AsText(row.Name), start.Format(time.RFC3339), chanceCell(row.Chances[i])})
			}
		}
		rows.Flush()
		return rows.Error()
	case wantsJSON(cmd):
		result := forecastResult{Model: f.model, At: at}
		for _, row := range heat.Rows {
			hours := make([]forecastHour, len(heat.Hours))
			for i, start := range heat.Hours {
				hours[i] = forecastHour{start, roundChance(row.Chances[i])}
			}
			result.Machines = append(result.Machines, forecastMachine{Machine: row.Name, Hours: hours})
		}
		return report.JSON(w, result)
	default:
		return heat.WriteText(w, drawing.Colourful(w))
	}
}

func (f *forecastFlags) printStays(cmd *cobra.Command, forecast *week.Forecast, names []string, at time.Time) error {
	start, zone := at, at.Location()
	if f.from != "" {
		var err error
		if start, err = table.ParseTime(f.from, zone); err != nil {
			start, err = parseFuture(f.from, at, zone)
		}
		if err != nil {
			return usagef("--from: %w", err)
		}
	}
	result := forecastResult{Model: f.model, At: at, Start: start.In(zone), End: start.Add(f.length).In(zone)}
	for _, name := range names {
		free, err := forecast.Free(timeline.Span{Start: result.Start, End: result.End}, name)
		if err != nil {
			return usagef("--for: %w", err)
		}
		result.Machines = append(result.Machines, forecastMachine{Machine: name, Free: new(roundChance(free))})
	}
	if f.csv {
		rows := [][]string{{"machine", "start", "end", "p_free"}}
		for _, m := range result.Machines {
			rows = append(rows, []string{table.AsText(m.Machine), result.Start.Format(time.RFC3339), result.End.Format(time.RFC3339), chanceCell(*m.Free)})
		}
		return csv.NewWriter(cmd.OutOrStdout()).WriteAll(rows)
	}
	var table report.Table
	for _, m := range result.Machines {
		table.Add(m.Machine, fmt.Sprintf("%6s", report.Percent(*m.Free)))
	}
	return showText(cmd, result, fmt.Sprintf("Chance of staying free for %s from %s:\n%s", timeline.SayDuration(f.length), sayDate(result.Start), table))
}

func (f *forecastFlags) printScore(cmd *cobra.Command, trace timeline.Trace, zone *time.Location) error {
	var splits []time.Time
	for _, text := range f.splits {
		split, err := table.ParseTime(text, zone)
		if err != nil {
			return usagef("--split: %w", err)
		}
		splits = append(splits, split)
	}
	result := backtest.Forecasts(week.Model(f.model), week.DefaultWeights(), timeline.Site{Trace: trace, Zone: zone}, splits).Report()
	return show(cmd, result, result.Describe)
}
