package policy

import (
	"strings"
	"testing"
	"time"

	"sublet/internal/model/timeline"
	"sublet/test/testenv"
)

func askHourly(p Policy, m timeline.Machine, now time.Time) (Verdict, Explanation) {
	for segment := range m.Segments(timeline.Span{End: now}) {
		p.Observe(segment)
	}
	q := Query{Now: now, Lead: 10 * time.Minute}
	return p.Decide(q), p.Explain(q)
}

// The owner came once, on a Monday from 09:40 to 10:10, in a zone whose hours
// are not UTC's. That makes 09:00 to 11:00 busy on the next two Mondays.
func TestTwoWeekReclaimsALeadBeforeABusyHour(t *testing.T) {
	zone := testenv.Zone(t, "Asia/Kolkata")
	at := func(day, hour, minute int) time.Time { return time.Date(2025, 1, day, hour, minute, 0, 0, zone) }
	owner := testenv.Daily(at(6, 9, 40), 1, 30*time.Minute)
	for _, c := range []struct {
		now, until time.Time
		lend       bool
		because    string
	}{
		{at(12, 9, 0), at(12, 10, 0), true, "starts at 09:00 tomorrow"},
		{at(13, 8, 20), at(13, 8, 50), true, "starts at 09:00"},
		{at(13, 8, 50), at(13, 9, 0), false, "starts at 09:00"},
		{at(20, 10, 59), at(20, 11, 0), false, "starts at 10:00"},
		{at(20, 11, 0), at(20, 12, 0), true, "not here in the last two weeks"},
		{at(27, 9, 30), at(27, 10, 0), true, "not here in the last two weeks"},
	} {
		got, why := askHourly(newTwoWeek(Settings{Zone: zone}), owner, c.now)
		if got.Lend != c.lend || !got.Until.Equal(c.until) || !strings.HasSuffix(why.Because, c.because) {
			t.Errorf("at %v: %+v, because %s; want %+v", c.now, got, why.Because, c)
		}
	}
}

// Two weeks in which every hour is busy make the next week busy, from its
// Monday on. The week after that has seen the absence.
func TestHMMHoldsItsForecastForAWeek(t *testing.T) {
	first := time.Date(2025, 1, 6, 0, 0, 0, 0, time.UTC)
	owner := testenv.Daily(first, 1, 2*timeline.Week)
	for day, lend := range map[int]bool{14: false, 20: false, 21: true} {
		got, why := askHourly(newHMM(Settings{Zone: time.UTC}), owner, first.AddDate(0, 0, day).Add(time.Hour))
		if got.Lend != lend || strings.Contains(why.Because, "away") != lend {
			t.Errorf("day %d: %+v, because %s", day, got, why.Because)
		}
	}
}
