package hazard

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"sublet/internal/model/timeline"
	"sublet/test/testenv"
)

func near(got, want float64) bool { return math.Abs(got-want) < 1e-9 }

func TestTheKernelFallsEvenlyAndWrapsAtMidnight(t *testing.T) {
	var day [slots]float64
	day[0] = 8
	smooth := convolve(&day, 0.5)
	for slot, want := range map[int]float64{0: 8, 1: 4, 2: 2, slots - 1: 4, slots - 3: 1, slots / 2: 0} {
		if !near(smooth[slot], want) {
			t.Errorf("slot %d: %v, want %v", slot, smooth[slot], want)
		}
	}
}

// One Monday, with a return in one of three slots that are watched for ten
// minutes each. Overall, (1 + 3) / (30 × 0.1 + 3) × 0.1 = 1/15. Each level then
// multiplies the one before by (1 + 1) / (10 × rate + 1).
func TestEachLevelOfAHabitShrinksTowardTheOneBefore(t *testing.T) {
	h := habit{smoothing: smoothing{halfLife: 30, width: 1e-3, shrink: 1, prior: 0.1}}
	var monday tally
	monday.count(54, 1, 10)
	monday.count(60, 0, 10)
	monday.count(70, 0, 10)
	h.learn(0, &monday)
	for weekday, want := range map[int]float64{5: 2.0 / 25, 1: 4.0 / 45, 0: 8.0 / 85} {
		if _, got := h.at(weekSlot{weekday, 54}); !near(got, want) {
			t.Errorf("weekday %d: %v, want %v", weekday, got, want)
		}
	}
}

// lastRisk returns the first machine's risk at a time, in a fleet or alone.
func lastRisk(trace timeline.Trace, weights Weights, solo bool, now time.Time) float64 {
	fleet := NewFleet(trace, weights, time.UTC)
	machines := slices.Clone(fleet.machines)
	if solo {
		machines[0] = New(weights, time.UTC)
	}
	for _, day := range timeline.Days(timeline.Span{Start: trace.Extent().Start, End: now}, time.UTC) {
		fleet.Begin(day)
		for i, machine := range trace {
			for segment := range machine.Segments(day.Clip(timeline.Span{End: now})) {
				machines[i].Observe(segment)
			}
		}
	}
	risk, _ := machines[0].Risk(now, timeline.Extent(trace.Before(now)[0].Presences).End, time.Minute)
	return risk
}

// The lab's true rate is 1/120 while it is open, and otherwise 0.
func TestFittedWeightsFindTheRateOnMachinesTheyNeverSaw(t *testing.T) {
	lab := testenv.Lab(16, 70)
	fitted, err := Fit([]timeline.Site{{Trace: lab[8:], Zone: time.UTC}})
	if err != nil {
		t.Fatal(err)
	}
	unseen, wednesday := lab[:8].Before(time.Date(2025, 3, 12, 11, 0, 0, 0, time.UTC)), time.Date(2025, 3, 12, 0, 0, 0, 0, time.UTC)
	for name, weights := range map[string]Weights{"fitted": fitted, "default": DefaultWeights()} {
		for _, solo := range []bool{false, true} {
			open, shut := lastRisk(unseen, weights, solo, wednesday.Add(11*time.Hour+time.Minute)), lastRisk(unseen, weights, solo, wednesday.Add(2*time.Hour))
			if open < 1.0/300 || open > 1.0/50 || shut > open/30 {
				t.Errorf("%s, solo %v: 1 in %.0f when open, and 1 in %.0f when shut", name, solo, 1/open, 1/shut)
			}
		}
	}
}

func TestARoomThatFillsRaisesTheRiskOfItsFreeMachine(t *testing.T) {
	saturday := time.Date(2025, 2, 1, 20, 0, 0, 0, time.UTC)
	quiet, filling := testenv.Lab(10, 26), testenv.Lab(10, 26)
	for i := 1; i < len(filling); i++ {
		filling[i].Presences = filling[i].Presences.Append(timeline.Span{Start: saturday, End: saturday.Add(time.Hour)})
	}
	ratio := func(solo bool, at time.Time) float64 {
		return lastRisk(filling, DefaultWeights(), solo, at) / lastRisk(quiet, DefaultWeights(), solo, at)
	}
	after := saturday.Add(5 * time.Minute)
	if room, solo, before := ratio(false, after), ratio(true, after), ratio(false, saturday); room < 1.3 || solo != 1 || before != 1 {
		t.Errorf("the risk grows %v times in a room, %v alone, and %v before anyone has come", room, solo, before)
	}
}

func TestAHolidayIsNoticed(t *testing.T) {
	first := time.Date(2025, 1, 6, 9, 0, 0, 0, time.UTC)
	trace := timeline.Trace{testenv.Daily(first, 42, 8*time.Hour)}
	usual, fifthDay := lastRisk(trace, DefaultWeights(), true, first.AddDate(0, 0, 42)), lastRisk(trace, DefaultWeights(), true, first.AddDate(0, 0, 46))
	if fifthDay > usual/3 {
		t.Errorf("at 09:00 the risk is usually %v, and on the fifth day away still %v", usual, fifthDay)
	}
}

func TestWeightsAdaptToAMachine(t *testing.T) {
	// These weights expect a return every 400 minutes at any time, and ignore habits.
	flat := zeroWeights()
	for i := range clockAt {
		flat.solo[i] = -6
	}
	lab, night := testenv.Lab(1, 60), time.Date(2025, 3, 5, 2, 0, 0, 0, time.UTC)
	if risk := lastRisk(lab, flat, true, night); risk > math.Exp(-6)/5 {
		t.Errorf("after two months, the risk at night is still %v", risk)
	}
}

func TestTheSensorsIdleTimeCountsWithNoHistory(t *testing.T) {
	now := time.Date(2025, 1, 6, 14, 0, 30, 0, time.UTC)
	risk := func(idle time.Duration) float64 {
		chance, until := New(DefaultWeights(), time.UTC).Risk(now, now.Add(-idle), time.Minute)
		if !until.After(now) {
			t.Errorf("the answer stands until %v", until)
		}
		return chance
	}
	if minutes, hours := risk(6*time.Minute), risk(3*time.Hour); hours > minutes/2 {
		t.Errorf("%v after minutes, and %v after hours", minutes, hours)
	}
}

func TestEveryFeatureHasItsOwnName(t *testing.T) {
	names := featureNames()
	for at, want := range map[int]string{soonAt: "presence_in_an_hour", missedAt: "missed_returns", fleetAt: "fleet_overall"} {
		if names[at] != want {
			t.Errorf("feature %d is %s, want %s", at, names[at], want)
		}
	}
	if distinct := slices.Compact(slices.Sorted(slices.Values(names))); len(distinct) != allCount {
		t.Errorf("%d names for %d features", len(distinct), allCount)
	}
}

func TestABadWeightsFileIsRefused(t *testing.T) {
	for old, c := range map[string][2]string{
		`"version": 1`:  {`"version": 2`, "version is 2"},
		`"seen_today"`:  {`"seen_tonight"`, `no weight called "seen_tonight"`},
		`"idle_1m": -`:  {`"idle_1m": -999`, "idle_1m must be a number"},
		`"room": {`:     {`"hall": {`, "under room"},
		`"clock_cos": `: {`"clock_cos": "x", "y": `, "cannot unmarshal"},
	} {
		err := json.Unmarshal([]byte(strings.Replace(string(shipped), old, c[0], 1)), new(Weights))
		if err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%s: got %v, want %q", c[0], err, c[1])
		}
	}
}

func FuzzWeights(f *testing.F) {
	f.Add(shipped)
	f.Fuzz(func(t *testing.T, text []byte) {
		var weights Weights
		if weights.UnmarshalJSON(text) != nil {
			return
		}
		now := time.Unix(1e9, 0)
		if risk, _ := New(weights, time.UTC).Risk(now, now.Add(-time.Hour), 0); !(risk >= 0 && risk <= 1) {
			t.Errorf("the risk is %v", risk)
		}
	})
}
