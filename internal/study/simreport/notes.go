package simreport

import (
	"fmt"
	"time"

	"sublet/internal/format/report"
	"sublet/internal/model/timeline"
	"sublet/internal/study/batchsim"
)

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
