package timeline_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sublet/internal/model/timeline"
	"sublet/test/testenv"
)

func second(n int) time.Time { return time.Unix(1_700_000_000+int64(n), 0) }

func drawSpans(t *rapid.T) (timeline.Spans, [60]bool) {
	var (
		spans []timeline.Span
		holds [60]bool
	)
	for range rapid.IntRange(0, 8).Draw(t, "count") {
		start := rapid.IntRange(0, 50).Draw(t, "start")
		end := start + rapid.IntRange(0, 9).Draw(t, "length")
		spans = append(spans, timeline.Span{Start: second(start), End: second(end)})
		for i := start; i < end; i++ {
			holds[i] = true
		}
	}
	return timeline.Merge(spans), holds
}

func TestSpansBehaveAsSetsOfInstants(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, inA := drawSpans(t)
		b, inB := drawSpans(t)
		rest := a.Minus(b)
		for i := range inA {
			instant := timeline.Span{Start: second(i), End: second(i + 1)}
			if a.Overlaps(instant) != inA[i] || rest.Overlaps(instant) != (inA[i] && !inB[i]) {
				t.Fatalf("second %d: a = %v, b = %v, a - b = %v", i, a, b, rest)
			}
		}
		for i := 1; i < len(rest); i++ {
			if !rest[i].Start.After(rest[i-1].End) {
				t.Fatalf("spans touch: %v", rest)
			}
		}
	})
}

func TestSegmentsTileTheHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		machine := testenv.Traces().Draw(t, "trace")[0]
		limit := timeline.Extent(machine.Presences, machine.Gaps)
		at, byKind := limit.Start, map[timeline.Kind]timeline.Spans{}
		for segment := range machine.Segments(limit) {
			if !segment.Start.Equal(at) || segment.Empty() {
				t.Fatalf("%v does not follow %v", segment, at)
			}
			at, byKind[segment.Kind] = segment.End, byKind[segment.Kind].Append(segment.Span)
		}
		if !slices.Equal(byKind[timeline.Presence], machine.Presences) || !slices.Equal(byKind[timeline.Gap], machine.Gaps) {
			t.Fatalf("got %v", byKind)
		}
	})
}

func TestNineOClockIsTheSameAcrossDaylightSaving(t *testing.T) {
	zone := testenv.Zone(t, "America/New_York")
	for day := range 7 {
		// 3 March 2025 is a Monday, and the clocks change that Sunday.
		local := timeline.LocalAt(time.Date(2025, 3, 3+day, 9, 0, 0, 0, zone), zone)
		if got, want := int(local%timeline.WeekSeconds), day*timeline.DaySeconds+9*3600; got != want {
			t.Errorf("day %d: second %d of the week, want %d", day, got, want)
		}
	}
}

func TestStretchesCoverASpanInEveryYear(t *testing.T) {
	zone := testenv.Zone(t, "Europe/Lisbon")
	span := timeline.Span{Start: time.Date(2020, 1, 1, 0, 0, 0, 0, zone), End: time.Date(2050, 1, 1, 0, 0, 0, 0, zone)}
	at := span.Start
	for stretch := range timeline.Stretches(span, zone) {
		if !stretch.Time(stretch.From).Equal(at) || timeline.LocalAt(stretch.Time(stretch.To-1), zone) != stretch.To-1 {
			t.Fatalf("the stretch from %v is wrong", at)
		}
		at = stretch.Time(stretch.To)
	}
	if !at.Equal(span.End) {
		t.Errorf("the stretches end at %v", at)
	}
}

func TestMidnightWhereDaylightSavingSkipsIt(t *testing.T) {
	zone := testenv.Zone(t, "America/Santiago")
	got := timeline.Midnight(time.Date(2024, 9, 7, 23, 30, 0, 0, zone), 1, zone)
	if want := "2024-09-08T01:00:00-03:00"; got.Format(time.RFC3339) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestTimesAndLengthsAreWordedForPeople(t *testing.T) {
	now := time.Date(2025, 3, 3, 18, 0, 0, 0, time.UTC)
	for ahead, want := range map[time.Duration]string{
		25 * time.Second:                "18:00:25, 25 s",
		90 * time.Second:                "18:01:30, 1 min 30 s",
		15*time.Hour + 20*time.Minute:   "09:20 tomorrow, 15 h 20 min",
		3 * timeline.Day:                "18:00 on Thursday, 3 days",
		timeline.Week + 1*time.Hour + 1: "19:00 on 10 March 2025, 7 days 1 h",
	} {
		if got := timeline.SayTime(now.Add(ahead), now, time.UTC) + ", " + timeline.SayDuration(ahead); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestRecorder(t *testing.T) {
	type note struct {
		now, input int
		blind      bool
	}
	for name, c := range map[string]struct {
		notes []note
		want  string
	}{
		"an input from before the start is not recorded": {[]note{{5, -7200, false}}, "absence 0-5"},
		"inputs less than a minute apart are one presence": {
			[]note{{10, 10, false}, {50, 50, false}, {80, 50, false}, {200, 50, false}},
			"absence 0-10, presence 10-11, presence 11-51, absence 51-200",
		},
		"inputs further apart are two": {
			[]note{{10, 10, false}, {70, 70, false}}, "absence 0-10, presence 10-11, absence 11-70, presence 70-71",
		},
		"blindness is a gap, and a sensor that works still counts": {
			[]note{{10, -100, false}, {20, -100, true}, {30, 30, true}}, "absence 0-10, gap 10-20, gap 20-30, presence 30-31",
		},
		"an input that is reported late is kept": {
			[]note{{10, -100, false}, {11, 4, false}}, "absence 0-10, presence 10-11",
		},
	} {
		recorder := timeline.NewRecorder(second(0), time.Minute)
		var got []string
		for _, n := range c.notes {
			for _, s := range recorder.Note(second(n.now), second(n.input), n.blind) {
				got = append(got, fmt.Sprintf("%v %d-%d", s.Kind, s.Start.Unix()-second(0).Unix(), s.End.Unix()-second(0).Unix()))
			}
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, strings.Join(got, ", "), c.want)
		}
	}
}

func TestAClockThatWasYearsAheadStopsRecordingForAnHourOnly(t *testing.T) {
	recorder := timeline.NewRecorder(second(0).AddDate(20, 0, 0), time.Minute)
	if gap := recorder.Rewind(second(0)); gap.Duration() != time.Hour {
		t.Errorf("the gap is %v", gap)
	}
	if got := recorder.Note(second(3700), second(3700), false); len(got) != 2 || got[1].Kind != timeline.Presence {
		t.Errorf("got %v, want an absence and a presence", got)
	}
}
