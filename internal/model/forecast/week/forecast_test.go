package week

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sublet/internal/model/timeline"
	"sublet/test/testenv"
	"sublet/test/testenv/sites"
)

// Two weeks are known, and 09:00 was busy on the first Monday alone. A day
// further back weighs d = 2^(-1/28) as much. The second Wednesday was in a gap.
func TestFrequencyIsAsDefined(t *testing.T) {
	trace := timeline.Trace{{Name: "a", Presences: timeline.Spans{hours(9, 9.5)}, Gaps: timeline.Spans{hours(9*24+9.5, 10*24)}}}
	busy := weekOf(t, forecastAt(t, trace, monday.Add(2*timeline.Week+9*time.Hour), time.UTC, Frequency), "a")
	weigh := func(daysBack ...float64) (sum float64) {
		for _, days := range daysBack {
			sum += math.Exp2(-days / 28)
		}
		return sum
	}
	weekdays := weigh(14) / weigh(14, 13, 12, 11, 10, 7, 6, 4, 3)
	near(t, "Monday at 09:00", busy[0], (weigh(14)+4*weekdays)/(weigh(14, 7)+4))
	near(t, "Monday at 10:00", busy[1], 0)
	near(t, "Wednesday at 09:00", busy[2*24], 4*weekdays/(weigh(12)+4))
	near(t, "Saturday at 09:00", busy[5*24], 0)
}

// Scoring shows a model the whole trace, an hour at a time. It must forecast
// just what it would from the past alone.
func TestNoModelLooksAhead(t *testing.T) {
	zone := testenv.Zone(t, "America/New_York")
	rapid.Check(t, func(t *rapid.T) {
		trace := testenv.Traces().Draw(t, "trace")
		model := rapid.SampledFrom([]Model{Blend, Blend, Frequency, TwoWeek, HMM}).Draw(t, "model")
		extent := trace.Extent()
		at := extent.Start.Add(extent.Duration() / 100 * time.Duration(rapid.IntRange(1, 110).Draw(t, "percent")))
		f, err := New(trace, at, zone, model)
		if err != nil {
			t.Fatal(err)
		}
		whole := model.Start(trace, zone, DefaultWeights())
		NewWalk(trace, at, zone).Advance(at, whole)
		for i, machine := range trace {
			got, err := f.Busy(machine.Name, weekHours)
			if exists := machine.Presences[0].Start.Before(at); exists != (err == nil) {
				t.Fatalf("%s: %v", machine.Name, err)
			} else if exists && !slices.Equal(got, whole.Busy(i, at, ClockSlots(at, weekHours, zone), AllDay)) {
				t.Fatalf("%s: the future changed the forecast", machine.Name)
			}
			if slices.ContainsFunc(got, func(p float64) bool { return !(p >= 0 && p <= 1) }) {
				t.Fatalf("%s: not chances: %v", machine.Name, got)
			}
		}
	})
}

// Each week takes in a change of the clocks, or has hours that are not UTC's.
func TestHabitsFollowTheLocalClock(t *testing.T) {
	for name, date := range map[string]string{
		"America/New_York": "2025-03-06", "Europe/Lisbon": "2025-10-23", "America/Santiago": "2025-09-04",
		"Australia/Lord_Howe": "2025-04-03", "Asia/Kathmandu": "2025-03-06",
	} {
		zone := testenv.Zone(t, name)
		at, _ := time.ParseInLocation(time.DateTime, date+" 14:20:00", zone)
		trace := timeline.Trace{testenv.Daily(at.AddDate(0, 0, -56).Add(-320*time.Minute), 57, time.Hour)}
		for _, model := range []Model{Blend, Frequency, TwoWeek} {
			f := forecastAt(t, trace, at, zone, model)
			starts := f.Hours(weekHours)
			if want := at.Add(40 * time.Minute); !starts[0].Equal(want) {
				t.Errorf("%s: the first hour is %v, want %v", name, starts[0], want)
			}
			for i, p := range weekOf(t, f, "desk") {
				if (p > 0.5) != (starts[i].Hour() == 9) {
					t.Errorf("%s, %s: %.2f at %v", name, model, p, starts[i])
				}
			}
		}
	}
}

func TestASilenceIsAbsenceUntilItIsTheTracesEnd(t *testing.T) {
	trace := timeline.Trace{testenv.Daily(monday.Add(9*time.Hour), 56, 8*time.Hour)}
	noon := func(weeks int) float64 {
		return weekOf(t, forecastAt(t, trace, monday.AddDate(0, 0, 7*weeks), time.UTC, Blend), "desk")[12]
	}
	if next, later, ended := noon(8), noon(14), noon(5000); next < 0.8 || later > 0.3 || ended < 0.8 {
		t.Errorf("%.2f at once, %.2f after six weeks, and %.2f after a century", next, later, ended)
	}
}

func TestANewMachineTakesAfterItsRoom(t *testing.T) {
	day, evening := testenv.Daily(monday.Add(9*time.Hour), 28, 3*time.Hour), testenv.Daily(monday.Add(19*time.Hour), 28, 3*time.Hour)
	once := timeline.Spans{hours(28*24-1, 28*24-0.5)}
	trace := timeline.Trace{{Name: "a-new", Presences: once}, {Name: "a-old", Presences: day.Presences}, {Name: "b-new", Presences: once}, {Name: "b-old", Presences: evening.Presences}}
	f := forecastAt(t, trace, monday.AddDate(0, 0, 28), time.UTC, Blend)
	if a, b := weekOf(t, f, "a-new"), weekOf(t, f, "b-new"); a[10] < 4*b[10] || b[20] < 4*a[20] {
		t.Errorf("at 10:00 %.2f and %.2f, at 20:00 %.2f and %.2f", a[10], b[10], a[20], b[20])
	}
}

func TestStayingFreeIsConsistent(t *testing.T) {
	at := monday.AddDate(0, 0, 70)
	f := forecastAt(t, sites.Office(10, 70), at, time.UTC, Blend)
	free := func(from, length time.Duration, machine string) float64 {
		p, err := f.Free(timeline.Span{Start: at.Add(from), End: at.Add(from + length)}, machine)
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	const a = "r000-m0"
	busy, before := weekOf(t, f, a), 1.0
	near(t, "one hour", free(10*time.Hour, time.Hour, a), 1-busy[10])
	for length := 20 * time.Minute; length < 3*timeline.Day; length += 20 * time.Minute {
		p := free(0, length, a)
		if busiest := slices.Max(busy[:max(1, length/time.Hour)]); p > before || p > 1-busiest {
			t.Fatalf("%v for %v, after %v for less, with an hour of %v", p, length, before, busiest)
		}
		before = p
	}
	for want, span := range map[string]timeline.Span{
		"starts before": {Start: at.Add(-time.Second), End: at.Add(time.Hour)}, "no length": {Start: at, End: at},
		"within 28 days": {Start: at, End: at.Add(Horizon + time.Second)}, "no machine": {Start: at, End: at.Add(time.Hour)},
	} {
		if _, err := f.Free(span, "stranger"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
