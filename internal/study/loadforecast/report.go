// Package loadforecast reports the load that cpuload forecasts for each machine, and
// how each of its methods has fared in the past.
package loadforecast

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"sublet/internal/format/report"
	"sublet/internal/model/cpuload"
	"sublet/internal/model/timeline"
)

// Machine is one machine's forecast, beside its last sample.
type Machine struct {
	Name      string    `json:"machine"`
	Start     time.Time `json:"start"`
	Forecast  float64   `json:"forecast"`
	TimeOfDay float64   `json:"time_of_day"`
	Last      float64   `json:"last_sample"`
	LastAt    time.Time `json:"last_sample_at"`
	Days      int       `json:"earlier_days"`
}

// MethodError is a method's mean absolute error and its root mean square error.
type MethodError struct {
	Method string  `json:"method"`
	Mean   float64 `json:"mean_error"`
	RMS    float64 `json:"rms_error"`
}

// Report has its loads and errors in the samples' own unit.
type Report struct {
	Length timeline.Seconds `json:"for_s"`
	// Machines has the least loaded first.
	Machines []Machine `json:"machines"`
	// Trials counts past forecasts, and WithDays those that had an earlier day.
	Trials   int `json:"trials"`
	WithDays int `json:"trials_with_earlier_days"`
	// Errors is indexed by cpuload.Method, and empty if there was no trial.
	Errors []MethodError `json:"errors"`
	// Stale names the machines whose last sample is over a day before the start.
	Stale []string `json:"-"`
}

// NewReport forecasts a job that begins at a time, or at each machine's last sample if
// that is zero. It leaves out the machines that have no sample by then.
func NewReport(f cpuload.Forecaster, machines map[string]cpuload.Series, at time.Time) Report {
	r := Report{Length: timeline.Seconds(f.Length), Errors: []MethodError{}}
	var absolute, squared [cpuload.Methods]float64
	for _, name := range slices.Sorted(maps.Keys(machines)) {
		last, _ := machines[name].Last()
		start := cmp.Or(at, last.Time)
		past := machines[name].Until(start)
		forecast, known := f.At(past, start)
		if !known {
			continue
		}
		last, _ = past.Last()
		r.Machines = append(r.Machines, Machine{
			name, start.In(f.Zone), forecast.Load[cpuload.Blend], forecast.Load[cpuload.TimeOfDay], last.Load, last.Time.In(f.Zone), forecast.Days,
		})
		for _, trial := range f.Walk(past) {
			r.Trials++
			r.WithDays += min(1, trial.Days)
			for m, load := range trial.Load {
				residual := load - trial.Actual
				absolute[m] += math.Abs(residual)
				squared[m] += residual * residual
			}
		}
	}
	slices.SortStableFunc(r.Machines, func(a, b Machine) int { return cmp.Compare(a.Forecast, b.Forecast) })
	for _, m := range r.Machines {
		if m.Start.Sub(m.LastAt) > timeline.Day {
			r.Stale = append(r.Stale, m.Name)
		}
	}
	if n := float64(r.Trials); n > 0 {
		for m := range cpuload.Methods {
			r.Errors = append(r.Errors, MethodError{m.String(), absolute[m] / n, math.Sqrt(squared[m] / n)})
		}
	}
	return r
}

// String describes the report for people.
func (r Report) String() string {
	const mostShown = 10
	figure := func(load float64) string { return fmt.Sprintf("%.2f", load) }
	var text report.Text
	text.Line("Mean load over the next %s, least loaded first:", r.Length)
	machines := report.Table{{"Machine", "From", "Forecast", "Time of day", "Last sample", "Earlier days"}}
	for _, m := range r.Machines[:min(mostShown, len(r.Machines))] {
		machines.Add(m.Name, m.Start.Format("2006-01-02 15:04 MST"), figure(m.Forecast), figure(m.TimeOfDay), figure(m.Last), strconv.Itoa(m.Days))
	}
	text.Table(machines)
	if more := len(r.Machines) - mostShown; more > 0 {
		text.Line("and %d more, which --json lists.", more)
	}
	if r.Trials == 0 {
		return text.String() + "\nNo past job of this length has a sample before it and during it, so the methods cannot be compared.\n"
	}
	text.Line("\nErrors in %s, of which %s had an earlier day to go by:",
		report.Count(r.Trials, "past forecast"), report.Percent(float64(r.WithDays)/float64(r.Trials)))
	methods := report.Table{{"Method", "Mean error", "RMS error", "Against the last sample"}}
	last := r.Errors[cpuload.LastSample]
	for _, e := range r.Errors {
		change := ""
		if last.Mean > 0 && e != last {
			change = fmt.Sprintf("%+.1f%%", 100*(e.Mean/last.Mean-1))
		}
		methods.Add(strings.ReplaceAll(e.Method, "_", " "), figure(e.Mean), figure(e.RMS), change)
	}
	text.Table(methods)
	return text.String()
}
