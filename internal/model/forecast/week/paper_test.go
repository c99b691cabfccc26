package week

import (
	"math"
	"slices"
	"testing"
	"time"

	"sublet/internal/model/timeline"
)

// monday is 00:00 UTC on a Monday.
var monday = time.Date(2025, 1, 6, 0, 0, 0, 0, time.UTC)

// hours returns a span in hours from monday.
func hours(from, to float64) timeline.Span {
	at := func(h float64) time.Time { return monday.Add(time.Duration(h * float64(time.Hour))) }
	return timeline.Span{Start: at(from), End: at(to)}
}

// Section 2.2: an hour is forecast idle only if it was idle in both earlier
// weeks. Section 2.1: a minute makes an hour busy, and unknown counts as idle.
func TestTwoWeekIsBusyIfEitherWeekWas(t *testing.T) {
	record := NewRecord(time.UTC)
	for _, segment := range []timeline.Segment{
		{Span: hours(5, 6), Kind: timeline.Presence},              // Three weeks ago: too old.
		{Span: hours(168+9.5, 168+11), Kind: timeline.Presence},   // Hours 9 and 10, and not 11.
		{Span: hours(336+10, 336+10.1), Kind: timeline.Presence},  // Hour 10 again.
		{Span: hours(336+20, 336+30), Kind: timeline.Gap},         // Idle.
		{Span: hours(336+37.99, 336+38), Kind: timeline.Presence}, // Tuesday at 13:59.
	} {
		record.Observe(segment)
	}
	now := HourAt(monday, time.UTC) + 3*weekHours
	var busy []Hour
	for h := range Hour(2 * weekHours) {
		if record.TwoWeek(now, now+h) {
			busy = append(busy, h)
		}
	}
	if want := []Hour{9, 10, 37, 168 + 9, 168 + 10, 168 + 37}; !slices.Equal(busy, want) {
		t.Errorf("busy hours %v, want %v", busy, want)
	}
}

// twoStates has a mostly idle state A and a mostly busy state B. The other
// eight cannot be reached.
func twoStates() *hmm {
	return &hmm{first: states{0.5, 0.5}, move: [hmmStates]states{{0.6, 0.4}, {0.2, 0.8}}, emit: [2]states{{0.9, 0.3}, {0.1, 0.7}}}
}

// The four paths that give idle and then busy have these chances:
//
//	AA .5×.9×.6×.1 = .027    AB .5×.9×.4×.7 = .126
//	BA .5×.3×.2×.1 = .003    BB .5×.3×.8×.7 = .084    in all .24
func TestOneRoundOfBaumWelch(t *testing.T) {
	m, symbols, belief := twoStates(), []uint8{0, 1}, make([]states, 2)
	near(t, "the likelihood", math.Exp(m.filter(symbols, belief)), .24)
	near(t, "the belief in B", belief[1][1], (.126+.084)/.24)
	m.refit(symbols, belief)
	near(t, "starting in A", m.first[0], (.027+.126)/.24)
	near(t, "A to B", m.move[0][1], .126/(.027+.126))
	near(t, "B to A", m.move[1][0], .003/(.003+.084))
	near(t, "busy in A", m.emit[1][0], (.027+.003)/(.027+.003+.027+.126))
	near(t, "busy in B", m.emit[1][1], (.126+.084)/(.126+.084+.003+.084))
}

// With its likelier symbol, a step AA has the chance .54, AB .28, BA .18 and BB
// .56. From A, staying is best for n steps while .54^n > .28×.56^(n-1), which
// holds up to n = 19. After that it is best to move to B at once.
func TestViterbiChoosesTheWholeSequence(t *testing.T) {
	for n, want := range map[int]uint8{1: 0, 19: 0, 20: 1} {
		if got := twoStates().continuation(states{1}, n); !slices.Equal(got, slices.Repeat([]uint8{want}, n)) {
			t.Errorf("%d steps: %v, want all %d", n, got, want)
		}
	}
}

func TestTheHMMCarriesOnACycleThatItsStatesCanCount(t *testing.T) {
	cycle := []uint8{0, 0, 0, 1, 1}
	if got, want := forecastSymbols(slices.Repeat(cycle, 60), 20), slices.Repeat(cycle, 4); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// Section 2.3: the day's model is built from the days alone.
func TestEachModeHasItsOwnHMM(t *testing.T) {
	record := NewRecord(time.UTC)
	for day := range 14 {
		record.Observe(timeline.Segment{Span: hours(float64(24*day+9), float64(24*day+21)), Kind: timeline.Presence})
	}
	from := HourAt(monday, time.UTC) + 2*weekHours
	for h, busy := range record.HMM(from, weekHours, Day) {
		if busy != (h%24 >= 9 && h%24 < 21) {
			t.Errorf("hour %d: busy is %v", h, busy)
		}
	}
	if slices.Contains(record.HMM(from, weekHours, Night), true) {
		t.Error("a night is busy")
	}
}

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) < 1e-6) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}
