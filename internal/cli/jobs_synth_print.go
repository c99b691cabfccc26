package cli

import (
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/dustin/go-humanize"

	"sublet/internal/format/report"
	"sublet/internal/model/workload"
)

type synthReport struct {
	Model   string   `json:"model"`
	Seed    uint64   `json:"seed"`
	Load    float64  `json:"load"`
	Files   []string `json:"files"`
	Jobs    int      `json:"real_jobs"`
	Undated int      `json:"jobs_without_submit_time"`
	// Drawn is the mean number of jobs in a member.
	Drawn    float64 `json:"mean_member_jobs"`
	Unqueued bool    `json:"submit_times_are_starts"`
	// Exchangeable is the share of real jobs whose burst has a stand-in.
	Exchangeable float64 `json:"exchangeable"`
	workload.Fidelity
	Gaussian *workload.Fidelity `json:"gaussian,omitempty"`
}

// report describes the first comparison, with the second, if any, as its baseline.
func (s *synthCommand) report(model *workload.Model, comparisons []*workload.Comparison) synthReport {
	c := comparisons[0]
	r := synthReport{
		Model: s.model, Seed: s.seed, Load: s.scale.Load, Files: s.files(), Jobs: c.Real.Jobs, Undated: model.Undated,
		Drawn: float64(c.Drawn.Jobs) / float64(s.count), Unqueued: model.Unqueued(), Exchangeable: model.Exchangeable(),
		Fidelity: c.Fidelity(),
	}
	if len(comparisons) > 1 {
		r.Gaussian = new(comparisons[1].Fidelity())
	}
	return r
}

func (r synthReport) describe(w io.Writer) error {
	files := report.Plain(r.Files[0])
	if len(r.Files) > 1 {
		files += " to " + report.Plain(r.Files[len(r.Files)-1])
	}
	fmt.Fprintf(w, "Wrote %s of about %s, from a log of %s: %s\n", report.Count(len(r.Files), "member"),
		report.Count(int(math.Round(r.Drawn)), "job"), humanize.Comma(int64(r.Jobs)), files)
	if r.Undated > 0 {
		fmt.Fprintf(w, "Left out: %s with no submit time.\n", report.Count(r.Undated, "job"))
	}
	if r.Unqueued {
		fmt.Fprintln(w, "The log shows no queue, so its submit times are taken to be starts. The members' are too.")
	}
	if r.Exchangeable < 0.5 {
		fmt.Fprintf(w, "The log is small, so members stay close to it: only %s of its jobs have others to change places with.\n", report.Percent(r.Exchangeable))
	}
	if r.Load != 1 {
		fmt.Fprintf(w, "The error in jobs a day is from %v times the real rate.\n", r.Load)
	}
	fmt.Fprintln(w)
	if err := r.classTable().Write(w); err != nil {
		return err
	}
	fmt.Fprintln(w)
	return r.overallTable().Write(w)
}

func (r synthReport) classTable() report.Table {
	head := []string{"Class", "Jobs", "Jobs a day", "drawn", "error", "Mean run (s)", "drawn", "error"}
	memory := slices.ContainsFunc(r.Classes, func(c workload.ClassFidelity) bool { return c.Memory != nil })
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

func matchCells(m *workload.Match, decimals int) []string {
	if m == nil {
		return []string{"-", "-", "-"}
	}
	return []string{fmt.Sprintf("%.*f", decimals, m.Real), fmt.Sprintf("%.*f", decimals, m.Drawn), report.Percent(m.Error)}
}

func (r synthReport) overallTable() report.Table {
	table, ensembles := report.Table{{"", "real", r.Model}}, []*workload.Fidelity{&r.Fidelity}
	if r.Gaussian != nil {
		table[0], ensembles = append(table[0], "gaussian"), append(ensembles, r.Gaussian)
	}
	add := func(label, logged string, say func(float64) string, figure func(*workload.Fidelity) float64) {
		row := []string{label, logged}
		for _, f := range ensembles {
			row = append(row, say(figure(f)))
		}
		table.Add(row...)
	}
	addPair := func(label string, say func(float64) string, pair func(*workload.Fidelity) workload.Pair) {
		add(label, say(pair(&r.Fidelity).Real), say, func(f *workload.Fidelity) float64 { return pair(f).Drawn })
	}
	decimal := func(x float64) string { return fmt.Sprintf("%.3f", x) }
	whole := func(x float64) string { return fmt.Sprintf("%.0f", x) }
	judged := "all classes"
	if slices.ContainsFunc(r.Classes, func(c workload.ClassFidelity) bool { return c.Jobs >= workload.LargeClass }) {
		judged = "classes of " + report.Count(workload.LargeClass, "job") + " or more"
	}
	add("Mean error, "+judged, "", report.Percent, func(f *workload.Fidelity) float64 { return f.MeanError })
	add("Worst error among them", "", report.Percent, func(f *workload.Fidelity) float64 { return f.WorstError })
	add("Kolmogorov-Smirnov distance of run time", "", decimal, func(f *workload.Fidelity) float64 { return f.RunDistance })
	add("Kolmogorov-Smirnov distance of size", "", decimal, func(f *workload.Fidelity) float64 { return f.SizeDistance })
	addPair("Rank correlation of run time and size", decimal, func(f *workload.Fidelity) workload.Pair { return f.Correlation })
	add("Jobs in the wrong hour of the week", "", report.Percent, func(f *workload.Fidelity) float64 { return f.WeekDistance })
	if r.Users.Real > 0 {
		addPair("Users", whole, func(f *workload.Fidelity) workload.Pair { return f.Users })
		addPair("Jobs within 30 minutes of the user's last", report.Percent, func(f *workload.Fidelity) workload.Pair { return f.InBursts })
		addPair("Jobs much like the user's last", report.Percent, func(f *workload.Fidelity) workload.Pair { return f.Repeats })
	}
	add("Copies of a real job", "", report.Percent, func(f *workload.Fidelity) float64 { return f.Copies })
	return table
}
