package testenv

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
	_ "time/tzdata" // Tests name zones, also on systems that ship none.

	"pgregory.net/rapid"

	"sublet/internal/model/timeline"
)

// Zone returns a named time zone.
func Zone(tb testing.TB, name string) *time.Location {
	tb.Helper()
	zone, err := time.LoadLocation(name)
	if err != nil {
		tb.Fatal(err)
	}
	return zone
}

// Seed makes a package's property tests draw the same cases in every run,
// unless -rapid.seed asks for others. TestMain calls it.
func Seed() {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
}

// Traces draws traces of one room, of a few weeks that take in the start of
// daylight saving in Europe and in America.
func Traces() *rapid.Generator[timeline.Trace] {
	lengths := rapid.Custom(func(t *rapid.T) time.Duration {
		longest := rapid.SampledFrom([]int{90, 3600, 10 * 3600, 40 * 3600}).Draw(t, "scale")
		return time.Duration(longest+1-rapid.IntRange(1, longest).Draw(t, "short by")) * time.Second
	})
	return rapid.Custom(func(t *rapid.T) timeline.Trace {
		trace := make(timeline.Trace, rapid.IntRange(1, 3).Draw(t, "machines"))
		for i := range trace {
			m := timeline.Machine{Name: fmt.Sprintf("room-m%d", i)}
			at := time.Date(2025, 3, 7, 0, 0, 0, 0, time.UTC)
			for range rapid.IntRange(10, 50).Draw(t, "rows") {
				start := at.Add(lengths.Draw(t, "absence"))
				at = start.Add(lengths.Draw(t, "length"))
				if span := (timeline.Span{Start: start, End: at}); len(m.Presences) > 0 && rapid.IntRange(0, 9).Draw(t, "kind") == 5 {
					m.Gaps = m.Gaps.Append(span)
				} else {
					m.Presences = m.Presences.Append(span)
				}
			}
			trace[i] = m
		}
		return trace
	})
}

// Daily returns a machine whose owner comes at first, and at the same local
// time on each following day, and stays for the given length.
func Daily(first time.Time, days int, stay time.Duration) timeline.Machine {
	machine := timeline.Machine{Name: "desk"}
	for day := range days {
		start := first.AddDate(0, 0, day)
		machine.Presences = machine.Presences.Append(timeline.Span{Start: start, End: start.Add(stay)})
	}
	return machine
}

// Lab generates a room, from Monday 6 January 2025 in UTC. From 09:00 to 17:00
// on working days, a free machine is taken once in two hours, for half an hour.
// Each machine's trace is the same whatever the others are.
func Lab(machines, days int) timeline.Trace {
	first := time.Date(2025, 1, 6, 9, 0, 0, 0, time.UTC)
	trace := make(timeline.Trace, machines)
	for i := range trace {
		random := rand.New(rand.NewPCG(1, uint64(i)))
		wait := func() time.Duration { return time.Duration(1+random.ExpFloat64()*7200) * time.Second }
		trace[i].Name = fmt.Sprintf("lab-m%04d", i)
		for day := range days {
			opens := first.AddDate(0, 0, day)
			for at := opens.Add(wait()); day%7 < 5 && at.Sub(opens) < 8*time.Hour; at = at.Add(30*time.Minute + wait()) {
				trace[i].Presences = trace[i].Presences.Append(timeline.Span{Start: at, End: at.Add(30 * time.Minute)})
			}
		}
	}
	return trace
}
