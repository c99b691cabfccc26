package forecast

import (
	"testing"
	"time"

	"sublet/internal/model/timeline"
	"sublet/test/testenv"
)

func setOf(machine timeline.Machine, until time.Time, zone *time.Location) *ProbabilitySet {
	set := NewProbabilitySet(time.Minute, zone)
	for segment := range machine.Segments(timeline.Span{End: until}) {
		set.Observe(segment)
	}
	return set
}

// march returns a time in March 2025, whose third day is a Monday.
func march(day, hour, minute int) time.Time {
	return time.Date(2025, 3, day, hour, minute, 0, 0, time.UTC)
}

func hours(day, from, to int) timeline.Span {
	return timeline.Span{Start: march(day, from, 0), End: march(day, to, 0)}
}

// The published example: in use at 07:00 on half of the previous days is 50%.
func TestTheDailySetIsTheShareOfPreviousDays(t *testing.T) {
	machine := timeline.Machine{Presences: timeline.Spans{hours(3, 7, 8), hours(5, 7, 9)}}
	set := setOf(machine, march(7, 0, 0), time.UTC)
	for at, want := range map[time.Time]Share{
		march(7, 7, 0):  {Busy: 2, Seen: 4},
		march(7, 8, 59): {Busy: 1, Seen: 4},
		march(7, 9, 0):  {Busy: 0, Seen: 4},
		march(7, 6, 59): {Busy: 0, Seen: 3},
	} {
		if got := set.At(at); got != want {
			t.Errorf("at %v: got %+v, want %+v", at, got, want)
		}
	}
}

func TestTheSetTurnsWeeklyAfterAWeek(t *testing.T) {
	set := setOf(testenv.Daily(march(3, 9, 0), 5, 8*time.Hour), march(9, 0, 0), time.UTC)
	for at, want := range map[time.Time]Share{
		march(9, 10, 0):  {Busy: 5, Seen: 6},
		march(10, 10, 0): {Busy: 1, Seen: 1, Weekly: true},
		march(15, 10, 0): {Busy: 0, Seen: 1, Weekly: true},
	} {
		if got := set.At(at); got != want {
			t.Errorf("at %v: got %+v, want %+v", at, got, want)
		}
	}
}

func TestAGapIsNotCountedAsAbsence(t *testing.T) {
	machine := timeline.Machine{Presences: timeline.Spans{hours(3, 9, 17)}, Gaps: timeline.Spans{hours(4, 0, 24)}}
	if got := setOf(machine, march(5, 1, 0), time.UTC).At(march(5, 9, 0)); got != (Share{Busy: 1, Seen: 1}) {
		t.Errorf("got %+v", got)
	}
}

func TestTwoVisitsInOneSlotCountOnce(t *testing.T) {
	at := march(3, 9, 0)
	machine := timeline.Machine{Presences: timeline.Spans{
		{Start: at, End: at.Add(time.Second)}, {Start: at.Add(30 * time.Second), End: at.Add(40 * time.Second)},
	}}
	if got := setOf(machine, march(4, 0, 0), time.UTC).At(march(4, 9, 0)); got != (Share{Busy: 1, Seen: 1}) {
		t.Errorf("got %+v", got)
	}
}

func TestAHabitKeepsItsHourAcrossDaylightSaving(t *testing.T) {
	zone := testenv.Zone(t, "America/New_York")
	for _, change := range []time.Time{time.Date(2025, 3, 9, 9, 0, 0, 0, zone), time.Date(2025, 11, 2, 9, 0, 0, 0, zone)} {
		eve := change.Add(-12 * time.Hour)
		set := setOf(testenv.Daily(change.AddDate(0, 0, -21), 21, 8*time.Hour), eve, zone)
		got, _ := set.First(timeline.Span{Start: eve, End: eve.Add(timeline.Day)}, func(s Share) bool { return s.Busy > 0 })
		if !got.Equal(change) {
			t.Errorf("expected back at %v, want %v", got.In(zone), change)
		}
	}
}
