package simreport

import (
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"

	"sublet/internal/format/report"
	"sublet/internal/model/timeline"
	"sublet/internal/study/batchsim"
)

// The names of the two cases that a study with desktops compares.
const (
	aloneName    = "Cluster alone"
	borrowedName = "With desktops"
)

// String gives the tables, and then what they rest on.
func (s Report) String() string {
	sections := []report.Table{s.overall(), s.borrowing(), s.byClass()}
	if s.Ensemble != nil {
		sections = append(sections, s.spreads(), report.Table{{s.ensembleSummary()}})
	}
	var notes report.Table
	for _, note := range s.notes() {
		notes.Add(note)
	}
	var text report.Text
	text.Line("%s", s.headline())
	for _, section := range append(sections, notes) {
		if len(section) > 0 {
			text.Line("")
			text.Table(section)
		}
	}
	return text.String()
}

func (s Report) headline() string {
	if s.Desktops == nil {
		return fmt.Sprintf("On %s under %s, the mean wait of %s is %s.",
			report.Count(s.Procs, "processor"), s.Policy, report.Count(s.Jobs, "job"), saySeconds(s.MeanWait))
	}
	borrowing := "Borrowing " + report.Count(s.Study.Pool.Schedule.Desktops, "desktop")
	before, after := saySeconds(s.Alone.MeanWait), saySeconds(s.MeanWait)
	switch {
	case before == after:
		return fmt.Sprintf("%s would leave the mean wait at %s.", borrowing, before)
	case s.Desktops.MeanWaitSaved < 0:
		return fmt.Sprintf("%s would lengthen the mean wait from %s to %s.", borrowing, before, after)
	case s.MeanTurnaround > s.Alone.MeanTurnaround:
		return fmt.Sprintf("%s would cut the mean wait from %s to %s, but lengthen the mean turnaround from %s to %s.",
			borrowing, before, after, saySeconds(s.Alone.MeanTurnaround), saySeconds(s.MeanTurnaround))
	}
	return fmt.Sprintf("%s would cut the mean wait from %s to %s.", borrowing, before, after)
}

// cases returns the figures to set side by side, and their names.
func (s Report) cases() (figures []*batchsim.Figures, names []string) {
	if s.Alone == nil {
		return []*batchsim.Figures{&s.Figures}, []string{aloneName}
	}
	return []*batchsim.Figures{s.Alone, &s.Figures}, []string{aloneName, borrowedName}
}

func (s Report) late() string { return "Not done within " + timeline.SayDuration(s.Study.Deadline) }

func (s Report) overall() report.Table {
	cases, names := s.cases()
	table := report.Table{append([]string{""}, names...)}
	row := func(name string, say func(float64) string, figure func(*batchsim.Figures) float64) {
		cells := []string{name}
		for _, f := range cases {
			cells = append(cells, say(figure(f)))
		}
		table.Add(cells...)
	}
	row("Jobs simulated", sayWhole, func(f *batchsim.Figures) float64 { return float64(f.Jobs) })
	row("Jobs left out", sayWhole, func(*batchsim.Figures) float64 { return float64(s.SkippedTotal) })
	row("Mean wait", saySeconds, func(f *batchsim.Figures) float64 { return f.MeanWait })
	row("Half wait at most", saySeconds, func(f *batchsim.Figures) float64 { return f.MedianWait })
	row("95% wait at most", saySeconds, func(f *batchsim.Figures) float64 { return f.P95Wait })
	row("Longest wait", saySeconds, func(f *batchsim.Figures) float64 { return f.MaxWait })
	row("Mean turnaround", saySeconds, func(f *batchsim.Figures) float64 { return f.MeanTurnaround })
	row("Mean bounded slowdown", sayRatio, func(f *batchsim.Figures) float64 { return f.MeanSlowdown })
	row(s.late(), report.Percent, func(f *batchsim.Figures) float64 { return f.Late })
	row("Cluster's utilisation", report.Percent, func(f *batchsim.Figures) float64 { return f.Utilisation })
	row("Electricity for jobs", sayEnergy, func(f *batchsim.Figures) float64 { return f.Energy })
	return table
}

// borrowing has a name, a figure and its meaning in each row.
func (s Report) borrowing() report.Table {
	d := s.Desktops
	if d == nil {
		return nil
	}
	desktops := s.Study.Pool.Schedule.Desktops
	weekly := float64(d.Disturbed) / float64(desktops) / max(1, s.Span/timeline.WeekSeconds)
	return report.Table{
		{"Wait saved", saySeconds(d.MeanWaitSaved), "for the average job; " + sayAmount(d.WaitSaved/3600) + " hours in all"},
		{"Jobs moved", sayWhole(float64(d.Moved)), fmt.Sprintf("of %s that fit one desktop; they ran there for %s",
			sayWhole(float64(d.Fitting)), sayCoreHours(d.CoreTime))},
		{s.late(), report.Percent(s.Late), "of jobs, against " + report.Percent(s.Alone.Late) + " on the cluster alone"},
		{"Work lost", sayCoreHours(d.LostTime), fmt.Sprintf("in %s; jobs were frozen %s", report.Count(d.Restarted, "restart"), report.Count(d.Freezes, "time"))},
		{"Owners disturbed", sayWeekly(weekly),
			fmt.Sprintf("for each, on average; that is %s in all, at %d of the %d desktops", report.Count(d.Disturbed, "return"), d.Owners, desktops)},
		{"Electricity", sayChange(d.ExtraEnergy),
			fmt.Sprintf("in all: %s on the desktops, less %s that the cluster saves", sayEnergy(d.Energy), sayEnergy(d.Energy-d.ExtraEnergy))},
	}
}

// sayWeekly words how often something happens, given its number in a week.
func sayWeekly(times float64) string {
	switch {
	case times == 0:
		return "never"
	case times < 1/1.5:
		return fmt.Sprintf("once in %.0f weeks", 1/times)
	default:
		return fmt.Sprintf("%.1f times a week", times)
	}
}

func sayChange(kWh float64) string {
	if kWh < 0 {
		return sayEnergy(-kWh) + " less"
	}
	return sayEnergy(kWh) + " more"
}

func (s Report) byClass() report.Table {
	table := report.Table{{"Class (processors)", "Jobs", "Mean wait", "Turnaround", "Slowdown", "Utilisation", "Late"}}
	for _, c := range s.Classes {
		table.Add(c.Class, sayWhole(float64(c.Jobs)), saySeconds(c.MeanWait), saySeconds(c.MeanTurnaround),
			sayRatio(c.MeanSlowdown), report.Percent(c.Utilisation), report.Percent(c.Late))
	}
	if s.Alone != nil {
		table[0] = append(table[0], "Wait, cluster alone")
		for i, c := range s.Alone.Classes {
			table[i+1] = append(table[i+1], saySeconds(c.MeanWait))
		}
	}
	return table
}

func (s Report) spreads() report.Table {
	e := s.Ensemble
	if e == nil {
		return nil
	}
	table := report.Table{{"Over " + report.Count(e.Members, "workload"), "Mean", "Deviation", "5%", "95%"}}
	row := func(name string, say func(float64) string, of batchsim.Spread) {
		table.Add(name, say(of.Mean), say(of.Deviation), say(of.Low), say(of.High))
	}
	row("Jobs", sayWhole, e.Jobs)
	row("Mean wait", saySeconds, e.MeanWait)
	row("Mean turnaround", saySeconds, e.MeanTurnaround)
	row("Mean bounded slowdown", sayRatio, e.MeanSlowdown)
	row(s.late(), report.Percent, e.Late)
	row("Cluster's utilisation", report.Percent, e.Utilisation)
	if d := e.Desktops; d != nil {
		row("Mean wait, cluster alone", saySeconds, e.Alone.MeanWait)
		row("Wait saved", saySeconds, d.MeanWaitSaved)
		row("Work lost", sayCoreHours, d.LostTime)
		row("Returns disturbed", sayWhole, d.Disturbed)
		row("Desktops' electricity", sayEnergy, d.Energy)
	}
	return table
}

// ensembleSummary says what the ensemble adds to the log.
func (s Report) ensembleSummary() string {
	e, where, load := s.Ensemble, "outside", ""
	if e.HoldsReal {
		where = "inside"
	}
	if e.Load != 1 {
		load = fmt.Sprintf(" with %v times the log's load,", e.Load)
	}
	text := fmt.Sprintf("In workloads like this one,%s a job has a %s risk of not being done within %s. The log's own mean wait is %s their range.",
		load, report.Percent(e.Late.Mean), timeline.SayDuration(s.Study.Deadline), where)
	if e.Desktops == nil {
		return text
	}
	better := 0
	for _, saved := range e.Desktops.MeanWaitSaved.Values {
		if saved > 0 {
			better++
		}
	}
	return fmt.Sprintf("The desktops shorten the mean wait in %d of %s. %s", better, report.Count(e.Members, "workload"), text)
}

// saySeconds words any number of seconds, also one below zero.
func saySeconds(seconds float64) string {
	if seconds = math.Round(seconds); seconds < 0 {
		return "-" + saySeconds(-seconds)
	}
	return timeline.SayDuration(time.Duration(seconds) * time.Second)
}

func sayWhole(n float64) string { return humanize.Comma(int64(math.Round(n))) }

func sayRatio(x float64) string { return fmt.Sprintf("%.2f", x) }

// sayAmount keeps a decimal for what is small.
func sayAmount(x float64) string {
	if x != 0 && math.Abs(x) < 100 {
		return fmt.Sprintf("%.1f", x)
	}
	return sayWhole(x)
}

func sayEnergy(kWh float64) string { return sayAmount(kWh) + " kWh" }

func sayCoreHours(seconds float64) string { return sayAmount(seconds/3600) + " core-hours" }

// longFreeze is more than an owner's work explains: the desktop has gone.
const longFreeze = 3 * timeline.Day

// notes are what the figures leave out, and what they take for granted.
func (s Report) notes() []string {
	var notes []string
	if s.SkippedTotal > 0 {
		notes = append(notes, fmt.Sprintf("%s could not be simulated: %s.", report.Count(s.SkippedTotal, "job"), s.Skipped))
	}
	if adjusted := s.Adjusted.String(); adjusted != "" {
		notes = append(notes, "Jobs adjusted: "+adjusted+".")
	}
	if s.Adjusted.NoRequest > 0 && s.Study.NoRequest == batchsim.RequestRun && s.Policy != batchsim.FCFS {
		notes = append(notes, "A job with no requested time is taken to request just its run time, which flatters backfilling.")
	}
	if e := s.Ensemble; e != nil && e.Empty > 0 {
		notes = append(notes, fmt.Sprintf("%s had no job that could be simulated.", report.Count(e.Empty, "drawn workload")))
	}
	power := fmt.Sprintf("Electricity assumes %v W for a busy processor of the cluster", s.Study.Power.ClusterProc)
	if s.Desktops == nil {
		return append(notes, power+".")
	}
	power += fmt.Sprintf(", %v W for a desktop's core, and %v W to keep a desktop awake.", s.Study.Power.DesktopCore, s.Study.Power.DesktopAwake)
	return append(append(notes, s.poolNotes()...), power)
}

func (s Report) poolNotes() []string {
	pool := s.Study.Pool
	notes := []string{
		fmt.Sprintf("Each desktop has %s and %s of memory. A core has %.6g%% of the speed of a processor of the cluster.",
			report.Count(pool.Cores, "core"), report.Bytes(pool.MemoryBytes), 100*pool.Speed),
		fmt.Sprintf("Desktops are lent by the %s policy (%s), as in the %s from %s, repeated as needed.",
			s.Lending.Replay.Policy, s.Lending.Replay.Flags, report.Count(pool.Schedule.Weeks, "week"), pool.Schedule.From.Format(time.DateOnly)),
		reclaimNote(pool),
	}
	if frozen := s.Desktops.LongestFreeze; pool.RestartAfter == 0 && frozen > longFreeze.Seconds() {
		notes = append(notes, "A job stayed frozen for "+saySeconds(frozen)+", as its desktop was not lent. --restart-after sets a limit.")
	}
	if pool.Longest > 0 {
		notes = append(notes, "A job that is expected to run for over "+timeline.SayDuration(pool.Longest)+" stays on the cluster.")
	}
	if !pool.Schedule.WarmedUp {
		notes = append(notes, "The trace is under three weeks long, so it includes days in which the lending policy was still learning.")
	}
	if unknown := s.Desktops.NoMemory; unknown > 0 {
		notes = append(notes, fmt.Sprintf("The log gives no memory for %s taken to fit a desktop.", report.Count(unknown, "job")))
	}
	return notes
}

func reclaimNote(pool *batchsim.Pool) string {
	switch {
	case pool.Restart:
		return "A reclaimed job loses its work, and goes to the back of the cluster's queue."
	case pool.RestartAfter > 0:
		return "A reclaimed job is frozen. After " + timeline.SayDuration(pool.RestartAfter) + " it loses its work, and goes to the back of the cluster's queue."
	}
	return "A reclaimed job is frozen until its desktop is lent again, and that time counts as waiting."
}
