package hazard

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sublet/internal/model/timeline"
	"sublet/test/testenv"
)

// labWednesday is a midnight in the generated lab's sixth week.
var labWednesday = time.Date(2025, 2, 12, 0, 0, 0, 0, time.UTC)

func learnedRoom(trace timeline.Trace, zone *time.Location) *Room {
	room := NewRoom(DefaultWeights(), zone)
	room.Learn(trace, labWednesday)
	return room
}

func labHeadStart(zone *time.Location) *HeadStart {
	room := NewRoom(DefaultWeights(), zone)
	room.LearnHabits(testenv.Lab(8, 40), labWednesday)
	return room.HeadStart()
}

func newcomersRisk(t *testing.T, h *HeadStart, now time.Time) float64 {
	t.Helper()
	f := New(DefaultWeights(), time.UTC)
	if err := f.TakeHeadStart(h); err != nil {
		t.Fatal(err)
	}
	risk, _ := f.Risk(now, now.Add(-2*time.Hour), 0)
	return risk
}

// The lab's true rate is 1/120 while it is open, and otherwise 0. Until weights
// adapt, hours as sharp as these make a forecast err on the owner's side.
func TestAHeadStartTellsANewcomerTheRoomsHours(t *testing.T) {
	open, shut := labWednesday.Add(11*time.Hour), labWednesday.Add(20*time.Hour)
	for _, hubZone := range []*time.Location{time.UTC, time.FixedZone("west", -5*3600), time.FixedZone("east", 5*3600+1800)} {
		text, err := json.Marshal(labHeadStart(hubZone))
		var h HeadStart
		if err != nil || len(text) > 40_000 || json.Unmarshal(text, &h) != nil {
			t.Fatalf("%d bytes, %v", len(text), err)
		}
		busy, quiet := newcomersRisk(t, &h, open), newcomersRisk(t, &h, shut)
		if busy < 1.0/120 || busy > 1.0/30 || quiet > busy/10 || quiet > newcomersRisk(t, nil, shut)/3 {
			t.Errorf("hub in %v: 1 in %.0f when open, and 1 in %.0f when shut", hubZone, 1/busy, 1/quiet)
		}
	}
}

func TestAHeadStartFadesToNothing(t *testing.T) {
	h, first := labHeadStart(time.UTC), time.Date(2025, 1, 6, 20, 0, 0, 0, time.UTC)
	effect := func(days int) float64 {
		now := first.AddDate(0, 0, days).Add(-9 * time.Hour)
		with, without := New(DefaultWeights(), time.UTC), New(DefaultWeights(), time.UTC)
		machine := testenv.Daily(first, days, time.Hour)
		for segment := range machine.Segments(timeline.Span{End: now.Add(-time.Hour)}) {
			with.Observe(segment)
			without.Observe(segment)
		}
		if err := with.TakeHeadStart(h); err != nil {
			t.Fatal(err)
		}
		a, _ := with.Risk(now, timeline.Extent(machine.Presences).End, 0)
		b, _ := without.Risk(now, timeline.Extent(machine.Presences).End, 0)
		return math.Abs(math.Log(a / b))
	}
	if young, older, old := effect(2), effect(35), effect(HeadStartDays); young < 1 || older == 0 || older > young/2 || old != 0 {
		t.Errorf("the log of the risk moves by %v, then %v, then %v", young, older, old)
	}
}

func TestNothingIsSaidOfASmallRoom(t *testing.T) {
	now := labWednesday.Add(time.Hour)
	unused, unwatched := testenv.Lab(MinRoom, 40), testenv.Lab(MinRoom, 40)
	unused[0].Presences = unused[0].Presences[:1]
	unwatched[0].Presences = unwatched[0].Presences.Clip(timeline.Span{Start: labWednesday.Add(-timeline.Day), End: labWednesday})
	for name, trace := range map[string]timeline.Trace{"empty": nil, "four": testenv.Lab(MinRoom-1, 40), "one unused": unused, "one new": unwatched} {
		if room := learnedRoom(trace, time.UTC); room.HeadStart() != nil || room.Advise(Census{Known: 9}, now) != nil {
			t.Errorf("%s: the room has something to say", name)
		}
	}
	room := learnedRoom(testenv.Lab(MinRoom, 40), time.UTC)
	if room.HeadStart() == nil || room.Advise(Census{Known: MinRoom}, now) == nil || room.Advise(Census{Known: MinRoom - 1}, now) != nil {
		t.Error("five machines must be enough, and only while all five report")
	}
	if room.Learn(testenv.Lab(MinRoom-1, 40), now); room.HeadStart() != nil || room.Advise(Census{Known: MinRoom}, now) != nil {
		t.Error("the room still speaks after a machine was forgotten")
	}
}

func TestARoomLearnsOnlyFromThePast(t *testing.T) {
	lab, noon := testenv.Lab(6, 60), labWednesday.Add(12*time.Hour)
	all, past := learnedRoom(lab, time.UTC), learnedRoom(lab.Before(labWednesday), time.UTC)
	if !reflect.DeepEqual(all.HeadStart(), past.HeadStart()) || *all.Advise(Census{Known: 6}, noon) != *past.Advise(Census{Known: 6}, noon) {
		t.Error("later presences changed what was learned")
	}
}

// classroom generates a room whose machines fill over a quarter of an hour, at
// three random times a day.
func classroom() timeline.Trace {
	random, trace := rand.New(rand.NewPCG(1, 2)), make(timeline.Trace, 12)
	for third := range 3 * RoomDays {
		class := labWednesday.Add(time.Duration(third-3*RoomDays)*8*time.Hour + time.Duration(random.IntN(360))*time.Minute)
		for i := range trace {
			start := class.Add(time.Duration(random.IntN(900)) * time.Second)
			trace[i].Presences = trace[i].Presences.Append(timeline.Span{Start: start, End: start.Add(time.Hour)})
		}
	}
	return trace
}

func TestArrivalsCountOnlyInARoomWhereTheyComeTogether(t *testing.T) {
	rise := func(trace timeline.Trace) float64 {
		room, noon := learnedRoom(trace, time.UTC), labWednesday.Add(12*time.Hour)
		before := room.Advise(Census{Known: 12}, noon)
		return room.Advise(Census{Known: 12, Present: 4, Arrivals: 4}, noon.Add(time.Minute)).Shift - before.Shift
	}
	if together, apart := rise(classroom()), rise(testenv.Lab(12, 40)); together < 1.5 || math.Abs(apart) > 0.5 {
		t.Errorf("four arrivals shift a classroom by %v, and a room of independent owners by %v", together, apart)
	}
}

func TestAnyCensusGivesUsableAdvice(t *testing.T) {
	room := learnedRoom(classroom(), time.UTC)
	rapid.Check(t, func(t *rapid.T) {
		census := Census{rapid.IntMin(MinRoom).Draw(t, "known"), rapid.Int().Draw(t, "present"), rapid.Int().Draw(t, "arrivals")}
		now := labWednesday.Add(time.Duration(rapid.IntRange(-400, 400).Draw(t, "second")) * time.Second)
		if err := room.Advise(census, now).Check(); err != nil {
			t.Fatal(err)
		}
	})
}

func TestCensusesCountEachMinutesEnd(t *testing.T) {
	span := func(from, to int) timeline.Spans {
		return timeline.Spans{{Start: labWednesday.Add(time.Duration(from) * time.Second), End: labWednesday.Add(time.Duration(to) * time.Second)}}
	}
	trace := timeline.Trace{{Presences: span(-50, 90), Gaps: span(130, 900)}, {Presences: span(70, 900)}}
	want := []Census{{1, 1, 0}, {2, 1, 1}, {1, 1, 0}}
	if got := Censuses(trace, span(0, 190)[0]); !reflect.DeepEqual(got[:3], want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestExpiredAdviceLeavesNoTrace(t *testing.T) {
	machine := testenv.Lab(1, 40)[0]
	advised, alone := New(DefaultWeights(), time.UTC), New(DefaultWeights(), time.UTC)
	var cursor time.Time
	ratio := func(now time.Time) (float64, time.Time) {
		for segment := range machine.Segments(timeline.Span{Start: cursor, End: now}) {
			advised.Observe(segment)
			alone.Observe(segment)
		}
		cursor = now
		left := timeline.Extent(machine.Presences.Clip(timeline.Span{End: now})).End
		with, until := advised.Risk(now, left, 0)
		without, _ := alone.Risk(now, left, 0)
		return with / without, until
	}
	for day := range 5 {
		taken := labWednesday.AddDate(0, 0, day).Add(20*time.Hour + time.Minute)
		expiry := taken.Add(AdviceLife)
		if err := advised.TakeAdvice(&Advice{adviceVersion, 1, 2}, taken); err != nil {
			t.Fatal(err)
		}
		early, _ := ratio(taken.Add(-time.Second))
		fresh, until := ratio(expiry.Add(-time.Second))
		if stale, _ := ratio(expiry); early != 1 || !near(fresh, math.Exp(2)) || !until.Equal(expiry) || stale != 1 {
			t.Errorf("day %d: the risk is multiplied by %v, then by %v until %v, then by %v", day, early, fresh, until, stale)
		}
	}
}

func TestBadAdviceOrABadHeadStartIsRefusedAndChangesNothing(t *testing.T) {
	f, now := New(DefaultWeights(), time.UTC), labWednesday
	refused := func(err error, want string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for want, advice := range map[string]Advice{
		"version 2": {2, 1, 1}, "trust of 0": {1, 0, 1}, "trust of NaN": {1, math.NaN(), 1}, "shift of NaN": {1, 1, math.NaN()}, "shift of -5": {1, 1, -5},
	} {
		refused(f.TakeAdvice(&advice, now), want)
	}
	for want, spoil := range map[string]func(*HeadStart){
		"version 0":  func(h *HeadStart) { h.Version = 0 },
		"over a day": func(h *HeadStart) { h.UTCOffset = math.MinInt },
		"3 habits":   func(h *HeadStart) { h.Habits = h.Habits[1:] },
		"9 numbers":  func(h *HeadStart) { h.Habits[3] = h.Habits[3][:9] },
		"holds NaN":  func(h *HeadStart) { h.Habits[1][7] = math.NaN() },
		"holds +Inf": func(h *HeadStart) { h.Habits[2][0] = math.Inf(1) },
	} {
		h := labHeadStart(time.UTC)
		spoil(h)
		refused(f.TakeHeadStart(h), want)
	}
	if risk, _ := f.Risk(now, now.Add(-2*time.Hour), 0); risk != newcomersRisk(t, nil, now) {
		t.Errorf("the risk became %v", risk)
	}
}

// BenchmarkRoom shows what a room of the greatest sample costs a hub.
func BenchmarkRoom(b *testing.B) {
	lab, now := testenv.Lab(RoomSample, 70), labWednesday.AddDate(0, 0, 28)
	room := NewRoom(DefaultWeights(), time.UTC)
	b.Run("weekly", func(b *testing.B) {
		for b.Loop() {
			NewRoom(DefaultWeights(), time.UTC).Learn(lab, now)
		}
	})
	room.Learn(lab, now)
	b.Run("daily", func(b *testing.B) {
		for b.Loop() {
			room.Learn(lab, now)
		}
	})
	b.Run("advise", func(b *testing.B) {
		for b.Loop() {
			now = now.Add(time.Minute)
			room.Advise(Census{RoomSample, 9, 1}, now)
		}
	})
}
