package simreport

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"sublet/internal/model/policy"
	"sublet/internal/model/timeline"
	"sublet/internal/model/workload"
	"sublet/internal/study/batchsim"
	"sublet/internal/study/replay"
	"sublet/test/testenv"
)

// simulated has jobs of an hour come every half hour, to one processor and one
// desktop that is always lent.
func simulated(t *testing.T, jobs int, speed float64) Report {
	t.Helper()
	trace := testenv.Lab(1, 30)
	s := Report{Study: batchsim.Study{Procs: 1, Policy: batchsim.EASY}}
	lent := replay.Result{
		Trial: replay.Trial{Trace: trace}, Leases: map[string]timeline.Spans{trace[0].Name: {trace.Extent()}},
		Settings: policy.Settings{Name: "timeout", Zone: time.UTC},
	}
	if err := s.Borrow(batchsim.Pool{Cores: 1, Speed: speed}, "freeze", lent); err != nil {
		t.Fatal(err)
	}
	var log workload.Log
	for i := range jobs {
		log.Jobs = append(log.Jobs, workload.Job{Submit: time.Duration(i) * 30 * time.Minute, Run: time.Hour, Procs: 1})
	}
	if err := s.Run(&log, batchsim.Draws{Members: 3, Load: 1}); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestASimulationsPageIsSelfContainedAndKeepsNamesAsText(t *testing.T) {
	for _, jobs := range []int{1, 500} {
		s := simulated(t, jobs, 1)
		s.LogName, s.TraceName = "<script>.swf", `<img src=x>.csv`
		var page strings.Builder
		if err := s.WriteHTML(&page); err != nil {
			t.Fatal(err)
		}
		if found := regexp.MustCompile(`<script|<img|<link|https?:|url\(|NaN|Inf|ZgotmplZ`).FindString(page.String()); found != "" {
			t.Errorf("with %d jobs, the page has %q", jobs, found)
		}
		if n := strings.Count(page.String(), "<figure"); n != 5 || !strings.Contains(page.String(), "&lt;script&gt;.swf") {
			t.Errorf("with %d jobs, the page has %d charts or lacks the log's name", jobs, n)
		}
	}
}

// A slow desktop takes the second job at once, and keeps it for ten hours.
func TestAHeadlineAdmitsALongerTurnaround(t *testing.T) {
	want := "Borrowing 1 desktop would cut the mean wait from 15 min to 0 s, but lengthen the mean turnaround from 1 h 15 min to 5 h 30 min."
	if got := simulated(t, 2, 0.1).headline(); got != want {
		t.Errorf("got %q", got)
	}
}

func TestAChartsAxisIsRoundAndHoldsEveryPoint(t *testing.T) {
	var c chart
	c.plot(" h", []float64{0, 7, 4})
	var labels []string
	for _, tick := range c.YTicks {
		labels = append(labels, tick.Label)
	}
	if !slices.Equal(labels, []string{"0 h", "2 h", "4 h", "6 h", "8 h"}) || c.Lines[0] != "64.0,212.0 380.0,37.0 696.0,112.0" {
		t.Errorf("the axis is %q and the line %q", labels, c.Lines)
	}
}
