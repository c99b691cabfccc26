package simreport

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
	"sync"
	"time"

	"sublet/internal/format/report"
	"sublet/internal/model/timeline"
	"sublet/internal/study/batchsim"
)

//go:embed page.html
var pageHTML string

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Parse(pageHTML))
})

// pageData is what the template shows.
type pageData struct {
	Headline, Source, EnsembleSummary string
	Cards, Overall, Classes, Spreads  report.Table
	Charts                            []chart
	Ranges                            chart
	Notes                             []string
}

// WriteHTML writes one page that has no script and loads nothing.
func (s Report) WriteHTML(w io.Writer) error {
	page := pageData{
		Headline: s.headline(), Source: s.source(), Notes: s.notes(),
		Cards: s.borrowing(), Overall: s.overall(), Classes: s.byClass(), Spreads: s.spreads(),
		Charts: []chart{s.classChart(), s.startChart(), s.historyChart()},
	}
	if s.Desktops != nil {
		page.Charts = append(page.Charts, lentChart(s.Study.Pool.Schedule))
	}
	if s.Ensemble != nil {
		page.EnsembleSummary, page.Ranges = s.ensembleSummary(), s.rangeChart()
	}
	return pageTemplate().Execute(w, page)
}

var policyMeans = map[batchsim.Policy]string{
	batchsim.FCFS:         "starts jobs strictly in order of arrival",
	batchsim.EASY:         "lets a later job go first if that does not delay the oldest",
	batchsim.EASYPlusPlus: "lets short jobs go first, judging each by its user's last two, if that does not delay the oldest",
	batchsim.Predicted:    "lets short jobs go first, by their predicted run times, if that does not delay the oldest",
}

func (s Report) source() string {
	text := fmt.Sprintf("A simulation of %s from %s, over %s, on a cluster of %s scheduled by the policy “%s”, which %s.",
		report.Count(s.Jobs, "job"), s.LogName, report.Count(int(math.Ceil(s.Span/timeline.Day.Seconds())), "day"), report.Count(s.Procs, "processor"), s.Policy, policyMeans[s.Policy])
	if s.Desktops != nil {
		text += " A desktop takes jobs only while its owner is away, as recorded in " + s.TraceName + "."
	}
	return text
}

func (s Report) classChart() chart {
	cases, names := s.cases()
	c := chart{Title: "Who waits", Caption: "Mean wait, by the kind of job and the processors that it needs: “batch 3-4” is a queued job that needs three or four.", Legend: names}
	for i, class := range s.Classes {
		row := barRow{Label: fmt.Sprintf("%s (%s)", class.Class, report.Count(class.Jobs, "job"))}
		for _, f := range cases {
			row.Bars = append(row.Bars, bar{To: f.Classes[i].MeanWait, Label: saySeconds(f.Classes[i].MeanWait)})
		}
		c.Rows = append(c.Rows, row)
	}
	c.scaleBars()
	return c
}

func (s Report) startChart() chart {
	cases, names := s.cases()
	c := chart{Title: "How long they wait", Caption: "The share of jobs that wait for longer than this.", Legend: names}
	limits := []time.Duration{0, time.Minute, 10 * time.Minute, time.Hour, 4 * time.Hour, 12 * time.Hour, timeline.Day, 3 * timeline.Day, 7 * timeline.Day}
	series := make([][]float64, len(cases))
	for n, f := range cases {
		series[n] = make([]float64, len(limits))
		for _, o := range f.Result.Outcomes {
			for i := 0; i < len(limits) && o.Wait > limits[i]; i++ {
				series[n][i]++
			}
		}
		for i := range limits {
			series[n][i] *= 100 / float64(f.Jobs)
		}
	}
	c.plot("%", series...)
	for i, limit := range limits {
		c.mark(i, len(limits), timeline.SayDuration(limit))
	}
	return c
}

// historyChart takes the shortest period that gives few enough points.
func (s Report) historyChart() chart {
	const mostPoints, mostMarks = 170, 6
	outcomes := s.Result.Outcomes
	first, length := outcomes[0].Submit, outcomes[len(outcomes)-1].Submit-outcomes[0].Submit
	periods := []time.Duration{time.Hour, timeline.Day, 7 * timeline.Day, 28 * timeline.Day, 364 * timeline.Day}
	period := periods[slices.IndexFunc(periods, func(p time.Duration) bool { return length/p < mostPoints })]
	n := int(length/period) + 1

	cases, names := s.cases()
	c := chart{Title: "When they wait", Caption: "Mean wait of the jobs submitted in each period of " + timeline.SayDuration(period) + ".", Legend: names}
	unit, unitName := time.Hour, " h"
	if cases[0].MeanWait < 600 {
		unit, unitName = time.Minute, " min"
	}
	var series [][]float64
	for _, f := range cases {
		waits, jobs := make([]float64, n), make([]float64, n)
		for _, o := range f.Result.Outcomes {
			waits[(o.Submit-first)/period] += float64(o.Wait) / float64(unit)
			jobs[(o.Submit-first)/period]++
		}
		// A period with no job becomes NaN, and is left out.
		for i := range waits {
			waits[i] /= jobs[i]
		}
		series = append(series, waits)
	}
	c.plot(unitName, series...)
	for i := 0; i < n; i += (n + mostMarks - 1) / mostMarks {
		c.mark(i, n, s.date(first+time.Duration(i)*period, period))
	}
	return c
}

// date words a time of the log as closely as the period needs.
func (s Report) date(at, period time.Duration) string {
	switch start := s.Result.Batch.Log.Start; {
	case start.IsZero():
		return timeline.SayDuration(at.Truncate(period))
	case period < timeline.Day:
		return start.Add(at).Format("2 Jan 15:04")
	default:
		return start.Add(at).Format("2 Jan 2006")
	}
}

func lentChart(schedule *batchsim.Schedule) chart {
	c := chart{
		Title:   "When the desktops can be borrowed",
		Caption: fmt.Sprintf("How many of the %s are lent, through an average week.", report.Count(schedule.Desktops, "desktop")),
	}
	hours := schedule.LentByHour()
	c.plot("", hours)
	for day := range 7 {
		c.mark(24*day+12, len(hours), time.Weekday((day + 1) % 7).String()[:3]+" noon")
	}
	return c
}

func (s Report) rangeChart() chart {
	_, names := s.cases()
	c := chart{
		Title: "How sure this is", Legend: names,
		Caption: fmt.Sprintf("One log is one sample of what might happen. These are the ranges, from 5 to 95%%, over %s like it.",
			report.Count(s.Ensemble.Members, "generated workload")),
		Rows: []barRow{{Label: "Mean wait"}, {Label: "Mean turnaround"}},
	}
	for _, e := range []*batchsim.Spreads{s.Ensemble.Alone, &s.Ensemble.Spreads} {
		if e == nil {
			continue
		}
		for i, of := range []batchsim.Spread{e.MeanWait, e.MeanTurnaround} {
			c.Rows[i].Bars = append(c.Rows[i].Bars, bar{of.Low, of.High, saySeconds(of.Low) + " to " + saySeconds(of.High)})
		}
	}
	c.scaleBars()
	return c
}
