package week

import (
	"math"
	"testing"
	"time"

	"sublet/internal/model/timeline"
	"sublet/test/testenv"
)

// The third week is scored, up to the trace's last hour. two-week expects Monday
// at 00:00 and 10:00. The owner came on Monday at 10:00, on Tuesday at 22:00 and
// on Sunday at 23:00, and Wednesday at 12:00 is unknown. So 3 of 167 hours are
// wrong. Of 165 jobs, those at Monday 09:00 and 10:00 are rightly busy, that at
// Monday 00:00 is wrongly busy, and those at Tuesday 21:00 and 22:00 and at
// Sunday 22:00 are critical failures.
func TestAScoreWorkedOutInFull(t *testing.T) {
	const w = 2 * weekHours
	trace := timeline.Trace{{
		Name:      "lab-1",
		Presences: timeline.Spans{hours(0, 0.5), hours(168+10, 168+11), hours(w+10.2, w+10.4), hours(w+46, w+47), hours(w+167, w+168)},
		Gaps:      timeline.Spans{hours(w+60.5, w+60.6)},
	}}
	s := TwoWeek.Score(trace, time.UTC, nil)
	if s.Weeks != 1 || len(s.Rooms) != 1 || s.Rooms[0].Name != "lab" || len(s.Periods) != 1 || s.Periods[0].Name != "2025-01-20" {
		t.Fatalf("%d weeks, rooms %v, periods %v", s.Weeks, s.Rooms, s.Periods)
	}
	near(t, "the Brier score", s.All.Errors.Brier(), 3.0/167)
	near(t, "the top tenth", s.Hours[9].Observed(), 0.5)
	// A day has 11 jobs. A night has 11 too, but the last is cut short.
	if want := [modes]Jobs{{165, 161, 3, 5}, {75, 75, 0, 2}, {76, 72, 3, 3}}; s.All.Jobs != want {
		t.Errorf("jobs %v, want %v", s.All.Jobs, want)
	}
}

func TestAWeekWithAChangeOfTheClocksIsScoredWhole(t *testing.T) {
	zone := testenv.Zone(t, "Europe/Lisbon")
	for month, want := range map[time.Month]int{time.March: 28*24 - 1, time.October: 28*24 + 1} {
		first := mondayFrom(time.Date(2025, month, 1, 0, 0, 0, 0, zone), zone)
		trace := timeline.Trace{{Name: "a", Presences: timeline.Spans{{Start: first, End: first.AddDate(0, 0, 42)}}}}
		s := Frequency.Score(trace, zone, []time.Time{first.AddDate(0, 0, 30)})
		if s.All.Errors.Count != want || len(s.Periods) != 2 || s.Periods[1].Errors.Count != weekHours {
			t.Errorf("%v: %d hours, want %d; periods %v", month, s.All.Errors.Count, want, s.Periods)
		}
	}
}

// meanMiss returns the distance between forecast and observed, averaged over tenths.
func meanMiss(c *Calibration) (miss float64) {
	for _, tenth := range c {
		miss += math.Abs(tenth.chances - tenth.outcomes)
	}
	return miss / float64(c.Total().Count)
}

// In this office a morning with no owner means a free day, which a product of
// hourly chances cannot know.
func TestBlendIsCalibratedWalkingForward(t *testing.T) {
	s := Blend.Score(office(30, 280), time.UTC, nil)
	if brier, baseline := s.All.Errors.Brier(), s.All.Baseline.Brier(); brier > 0.98*baseline || worstTenth(&s.Hours) > 6 {
		t.Errorf("Brier %.4f against %.4f, and a tenth is %.1f points out", brier, baseline, worstTenth(&s.Hours))
	}
	for k, n := range StayHours() {
		if miss, naive := meanMiss(&s.Stays[k]), meanMiss(&s.Products[k]); miss > 0.06 || miss > naive/2 {
			t.Errorf("free for %d h: out by %.3f, and a product by %.3f", n, miss, naive)
		}
	}
}
