package lease

import (
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sublet/internal/model/policy"
	"sublet/internal/model/timeline"
	"sublet/test/testenv"
)

func drawEvent(t *rapid.T, now time.Time) Event {
	later := now.Add(time.Duration(rapid.IntRange(1, 3600).Draw(t, "ahead")) * time.Second)
	return rapid.SampledFrom([]Event{
		Tick{}, Prepared{}, Restored{}, Conditions{}, Resume{}, Input{now}, Input{now.Add(-20 * time.Minute)},
		Prepared{Failed: true}, Vacancy{true}, Vacancy{}, Leave{}, Leave{later}, Back{later}, Pause{}, Pause{later}, Backdate{now.Add(-time.Hour)},
		Conditions{Blind: "x"}, Conditions{Fault: "x"}, Conditions{OnBattery: true}, Conditions{Busy: true}, Conditions{Sleeping: true},
	}).Draw(t, "event")
}

// Whatever happens in whatever order, the owner wins, and the actions come in
// the order journal, lend, reclaim, restore.
func TestTheOwnerWins(t *testing.T) {
	settings := policy.Defaults(time.UTC)
	settings.Name = "timeout"
	rules := Rules{Policy: settings.New(), Timeout: 5 * time.Minute, Lead: time.Minute, MaxDisturbed: 3, Zone: time.UTC}
	follows := map[Action][]Action{
		Snapshot: {Restore, Snapshot, Journal}, Journal: {Restore, Snapshot, Journal},
		Lend: {Snapshot, Journal, Reclaim}, Reclaim: {Lend}, Restore: {Reclaim},
	}
	rapid.Check(t, func(t *rapid.T) {
		var state State
		now, last := time.Date(2025, 3, 3, 0, 0, 0, 0, time.UTC), Restore
		for range 300 {
			now = now.Add(rapid.SampledFrom([]time.Duration{0, time.Second, 7 * time.Minute}).Draw(t, "wait"))
			event, before := drawEvent(t, now), state
			var actions []Action
			state, actions = rules.Step(state, now, event)
			for _, action := range actions {
				if allowed, ordered := follows[action]; ordered && !slices.Contains(allowed, last) {
					t.Fatalf("%v follows %v", action, last)
				} else if ordered {
					last = action
				}
			}
			running := last == Lend
			switch {
			case running != (state.Phase() == Lent):
				t.Fatalf("%s after %v", state.Phase(), last)
			case running && (state.LastInput.After(before.LastInput) || state.Wishes.Paused || state.Conditions != Conditions{}):
				t.Fatalf("lent after %#v in %+v", event, state)
			case last == Reclaim && (state.Phase() != Unknown || state.LastInput.After(before.LastInput) || state.Wake.Sub(now) > StallGrace || state.Wake.IsZero()):
				t.Fatalf("nothing is restored after %#v in %+v", event, state)
			case !state.Wake.IsZero() && !state.Wake.After(now):
				t.Fatalf("the machine would spin: %+v", state)
			}
		}
	})
}

func drawPolicy(t *rapid.T, name string, zone *time.Location) (Rules, policy.Settings) {
	settings := policy.Defaults(zone)
	settings.Name = name
	settings.Granularity = rapid.SampledFrom([]time.Duration{time.Minute, 15 * time.Minute}).Draw(t, "granularity")
	lead := rapid.SampledFrom([]time.Duration{time.Minute, 10 * time.Minute}).Draw(t, "lead")
	settings.Timeout, settings.Solo = 5*time.Minute, rapid.Bool().Draw(t, "solo")
	settings.Cost = rapid.SampledFrom([]float64{200, 600}).Draw(t, "cost")
	return Rules{Timeout: settings.Timeout, Lead: lead, Zone: zone}, settings
}

func replayAll(trace timeline.Trace, rules Rules, settings policy.Settings) Result {
	return Trial{Trace: trace, Lead: rules.Lead}.Run(settings)
}

func forEachPolicy(t *testing.T, check func(*rapid.T, timeline.Trace, Rules, policy.Settings)) {
	zone := testenv.Zone(t, "America/New_York")
	for _, name := range policy.Names() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rapid.Check(t, func(t *rapid.T) {
				rules, settings := drawPolicy(t, name, zone)
				check(t, testenv.Traces().Draw(t, "trace"), rules, settings)
			})
		})
	}
}

func sameSpans(a, b timeline.Spans) bool {
	return slices.EqualFunc(a, b, func(a, b timeline.Span) bool { return a.Start.Equal(b.Start) && a.End.Equal(b.End) })
}

func TestLeasesLieInAbsencesPastTheThreshold(t *testing.T) {
	forEachPolicy(t, func(t *rapid.T, trace timeline.Trace, rules Rules, settings policy.Settings) {
		result := replayAll(trace, rules, settings)
		for _, machine := range trace {
			for _, lease := range result.Leases[machine.Name] {
				quiet := timeline.Span{Start: lease.Start.Add(-rules.Timeout), End: lease.End}
				if lease.Empty() || machine.Presences.Overlaps(quiet) || machine.Gaps.Overlaps(quiet) {
					t.Fatalf("%s: lease %v", machine.Name, lease)
				}
			}
		}
	})
}

func TestNoPolicyLooksAhead(t *testing.T) {
	forEachPolicy(t, func(t *rapid.T, trace timeline.Trace, rules Rules, settings policy.Settings) {
		extent := trace.Extent()
		cut := trace.Before(extent.End.Add(-extent.Duration() / 100 * time.Duration(rapid.IntRange(1, 99).Draw(t, "percent cut"))))
		whole, part := replayAll(trace, rules, settings), replayAll(cut, rules, settings)
		for _, machine := range cut {
			want := whole.Leases[machine.Name].Clip(timeline.Extent(machine.Presences))
			if got := part.Leases[machine.Name]; !sameSpans(got, want) {
				t.Fatalf("%s: the future changed the leases:\n got %v\nwant %v", machine.Name, got, want)
			}
		}
	})
}

// The agent is woken at all sorts of moments, and a replay only when a verdict
// runs out. They must lend the same.
func TestExtraTicksChangeNoLease(t *testing.T) {
	forEachPolicy(t, func(t *rapid.T, trace timeline.Trace, rules Rules, settings policy.Settings) {
		machine, extent := trace[0], timeline.Extent(trace[0].Presences)
		rules.Policy = settings.New()
		plain := NewReplay(rules, machine)
		plain.Advance(extent.End)

		rules.Policy = settings.New()
		pestered := NewReplay(rules, machine)
		every := time.Duration(rapid.IntRange(1000, 9000).Draw(t, "every")) * time.Second
		for at := extent.Start; at.Before(extent.End); at = at.Add(every) {
			if moment := (timeline.Span{Start: at, End: at.Add(time.Second)}); !machine.Presences.Overlaps(moment) && !machine.Gaps.Overlaps(moment) {
				pestered.Advance(at)
				pestered.step(at, Tick{})
			}
		}
		pestered.Advance(extent.End)
		if !sameSpans(pestered.Leases(), plain.Leases()) {
			t.Fatalf("got %v\nwant %v", pestered.Leases(), plain.Leases())
		}
	})
}

// A tuner may read risks from a tape. That must not show.
func TestATunerLendsAsAPlainReplayDoes(t *testing.T) {
	forEachPolicy(t, func(t *rapid.T, trace timeline.Trace, rules Rules, settings policy.Settings) {
		trial := Trial{Trace: trace, Lead: rules.Lead, MaxDisturbed: rapid.IntRange(0, 2).Draw(t, "limit")}
		tuner := trial.NewTuner(settings)
		settings = settings.Knob().Turn(settings, rapid.Float64Range(0.3, 0.45).Draw(t, "caution"))
		settings.Timeout += time.Duration(rapid.IntRange(0, 1).Draw(t, "longer")) * 1000 * time.Second
		got, want := tuner.Run(settings), trial.Run(settings)
		if !maps.EqualFunc(got.Leases, want.Leases, sameSpans) {
			t.Fatalf("got %v\nwant %v", got.Leases, want.Leases)
		}
	})
}
