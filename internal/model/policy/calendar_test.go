package policy

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"sublet/internal/model/timeline"
)

func mondayAt(hour float64) time.Time {
	return time.Date(2025, 3, 3, 0, 0, 0, 0, time.UTC).Add(time.Duration(hour * float64(time.Hour)))
}

// The office is open from 9 to 17. The owner is here from 7 to 8, and away from
// 10 to 15 but for a class from 12 to 13.
func TestACalendarOverrulesThePolicy(t *testing.T) {
	p := WithCalendar(timetable{DefaultOffice(), time.UTC}, timeline.Calendar{{
		Present: timeline.Spans{{Start: mondayAt(7), End: mondayAt(8)}, {Start: mondayAt(12), End: mondayAt(13)}},
		Away:    timeline.Spans{{Start: mondayAt(10), End: mondayAt(15)}},
	}}, time.UTC)
	const want = "+Mon 00:00 UTC, -Mon 06:50 UTC, +Mon 08:00 UTC, -Mon 08:50 UTC, +Mon 10:00 UTC, -Mon 11:50 UTC, " +
		"+Mon 13:00 UTC, -Mon 14:50 UTC, +Mon 17:00 UTC"
	if got := changesOfMind(t, p, mondayAt(0), timeline.Day); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
	for hour, want := range map[float64]Explanation{
		6:     {Because: "office hours start at 09:00", Return: mondayAt(7)},
		6.875: {Because: "your calendar has you here from 07:00", Return: mondayAt(7)},
		7.5:   {Because: "your calendar has you here until 08:00"},
		14:    {Because: "your calendar has you away until 15:00", Return: mondayAt(15)},
	} {
		if got := p.Explain(Query{Now: mondayAt(hour), Lead: 10 * time.Minute}); got != want {
			t.Errorf("at %v: got %v, want %v", hour, got, want)
		}
	}
}

func TestACalendarsVerdictStandsForAsLongAsItSays(t *testing.T) {
	quarters := rapid.Custom(func(t *rapid.T) timeline.Span {
		start := float64(rapid.IntRange(0, 96).Draw(t, "start")) / 4
		return timeline.Span{Start: mondayAt(start), End: mondayAt(start + float64(rapid.IntRange(1, 12).Draw(t, "length"))/4)}
	})
	rapid.Check(t, func(t *rapid.T) {
		present := timeline.Merge(rapid.SliceOfN(quarters, 0, 4).Draw(t, "present"))
		away := timeline.Merge(rapid.SliceOfN(quarters, 0, 4).Draw(t, "away"))
		inner := rapid.SampledFrom([]Policy{timeout{}, timetable{DefaultOffice(), time.UTC}}).Draw(t, "inner")
		p := WithCalendar(inner, timeline.Calendar{{Present: present, Away: away}}, time.UTC)
		q := Query{Lead: rapid.SampledFrom([]time.Duration{0, 5 * time.Minute, time.Hour}).Draw(t, "lead")}
		standing := Verdict{Until: mondayAt(0)}
		for q.Now = mondayAt(0); q.Now.Before(mondayAt(28)); q.Now = q.Now.Add(5 * time.Minute) {
			if !standing.Until.IsZero() && !q.Now.Before(standing.Until) {
				standing = p.Decide(q)
			}
			reach := timeline.Spans{{Start: q.Now, End: q.Now.Add(q.Lead + 1)}}
			want := !present.Overlaps(reach[0]) && (len(reach.Minus(away)) == 0 || inner.Decide(q).Lend)
			if standing.Lend != want || p.Decide(q).Lend != want || !standing.Until.IsZero() && !standing.Until.After(q.Now) {
				t.Fatalf("at %v: got %+v, want %v", q.Now, standing, want)
			}
		}
	})
}
