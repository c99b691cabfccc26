package synth

import (
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize"

	"sublet/internal/format/report"
)

// Report describes an ensemble that was written, and how like its log it is.
type Report struct {
	Model   Method   `json:"model"`
	Seed    uint64   `json:"seed"`
	Load    float64  `json:"load"`
	Files   []string `json:"files"`
	Jobs    int      `json:"real_jobs"`
	Undated int      `json:"jobs_without_submit_time"`
	// Drawn is the mean number of jobs in a member.
	Drawn    float64 `json:"mean_member_jobs"`
	Unqueued bool    `json:"submit_times_are_starts"`
	// Exchangeable is the share of real jobs whose burst has a donor.
	Exchangeable float64 `json:"exchangeable"`
	Fidelity
	Gaussian *Fidelity `json:"gaussian,omitempty"`
	// Strays names the members of an earlier ensemble that the folder still holds.
	Strays []string `json:"-"`

	// comparisons has the model's, and then the baseline's if one was drawn.
	comparisons []*Comparison
}

// String describes the report for people.
func (r Report) String() string {
	files := report.Plain(r.Files[0])
	if len(r.Files) > 1 {
		files += " to " + report.Plain(r.Files[len(r.Files)-1])
	}
	var text report.Text
	text.Line("Wrote %s of about %s, from a log of %s: %s", report.Count(len(r.Files), "member"),
		report.Count(int(math.Round(r.Drawn)), "job"), humanize.Comma(int64(r.Jobs)), files)
	if r.Undated > 0 {
		text.Line("Left out: %s with no submit time.", report.Count(r.Undated, "job"))
	}
	if r.Unqueued {
		text.Line("The log shows no queue, so its submit times are taken to be starts. The members' are too.")
	}
	if r.Exchangeable < 0.5 {
		text.Line("The log is small, so members stay close to it: only %s of its jobs have others to change places with.", report.Percent(r.Exchangeable))
	}
	if r.Load != 1 {
		text.Line("The error in jobs a day is from %v times the real rate.", r.Load)
	}
	for _, table := range []report.Table{r.classTable(), r.overallTable()} {
		text.Line("")
		text.Table(table)
	}
	return text.String()
}

func (r Report) classTable() report.Table {
	head := []string{"Class", "Jobs", "Jobs a day", "drawn", "error", "Mean run (s)", "drawn", "error"}
	memory := slices.ContainsFunc(r.Classes, func(c ClassFidelity) bool { return c.Memory != nil })
	if memory {
		head = append(head, "Memory (KB)", "drawn", "error")
	}
	table := report.Table{head}
	for _, c := range r.Classes {
		row := slices.Concat([]string{c.Class, humanize.Comma(int64(c.Jobs))}, matchCells(c.Daily, 2), matchCells(c.Run, 0))
		if memory {
			row = append(row, matchCells(c.Memory, 0)...)
		}
		table.Add(row...)
	}
	return table
}

func matchCells(m *Match, decimals int) []string {
	if m == nil {
		return []string{"-", "-", "-"}
	}
	return []string{fmt.Sprintf("%.*f", decimals, m.Real), fmt.Sprintf("%.*f", decimals, m.Drawn), report.Percent(m.Error)}
}

func (r Report) overallTable() report.Table {
	table, ensembles := report.Table{{"", "real", string(r.Model)}}, []*Fidelity{&r.Fidelity}
	if r.Gaussian != nil {
		table[0], ensembles = append(table[0], "gaussian"), append(ensembles, r.Gaussian)
	}
	add := func(label, logged string, say func(float64) string, figure func(*Fidelity) float64) {
		row := []string{label, logged}
		for _, f := range ensembles {
			row = append(row, say(figure(f)))
		}
		table.Add(row...)
	}
	addPair := func(label string, say func(float64) string, pair func(*Fidelity) Pair) {
		add(label, say(pair(&r.Fidelity).Real), say, func(f *Fidelity) float64 { return pair(f).Drawn })
	}
	decimal := func(x float64) string { return fmt.Sprintf("%.3f", x) }
	whole := func(x float64) string { return fmt.Sprintf("%.0f", x) }
	judged := "all classes"
	if slices.ContainsFunc(r.Classes, func(c ClassFidelity) bool { return c.Jobs >= LargeClass }) {
		judged = "classes of " + report.Count(LargeClass, "job") + " or more"
	}
	add("Mean error, "+judged, "", report.Percent, func(f *Fidelity) float64 { return f.MeanError })
	add("Worst error among them", "", report.Percent, func(f *Fidelity) float64 { return f.WorstError })
	add("Kolmogorov-Smirnov distance of run time", "", decimal, func(f *Fidelity) float64 { return f.RunDistance })
	add("Kolmogorov-Smirnov distance of size", "", decimal, func(f *Fidelity) float64 { return f.SizeDistance })
	addPair("Rank correlation of run time and size", decimal, func(f *Fidelity) Pair { return f.Correlation })
	add("Jobs in the wrong hour of the week", "", report.Percent, func(f *Fidelity) float64 { return f.WeekDistance })
	if r.Users.Real > 0 {
		addPair("Users", whole, func(f *Fidelity) Pair { return f.Users })
		addPair("Jobs within 30 minutes of the user's last", report.Percent, func(f *Fidelity) Pair { return f.InBursts })
		addPair("Jobs much like the user's last", report.Percent, func(f *Fidelity) Pair { return f.Repeats })
	}
	add("Copies of a real job", "", report.Percent, func(f *Fidelity) float64 { return f.Copies })
	return table
}
