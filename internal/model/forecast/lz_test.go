package forecast

import (
	"math"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sublet/internal/model/timeline"
	"sublet/test/testenv"
)

// lzAfter returns a predictor that has seen a slot for each symbol, and the time
// at which those end. A 1 is busy, a 0 idle and a ? a gap.
func lzAfter(symbols string) (*LZ, time.Time) {
	z, now := NewLZ(), time.Date(2025, 3, 3, 0, 0, 0, 0, time.UTC)
	for _, symbol := range symbols {
		kind := map[rune]timeline.Kind{'1': timeline.Presence, '0': timeline.Absence, '?': timeline.Gap}[symbol]
		z.Observe(timeline.Segment{Span: timeline.Span{Start: now, End: now.Add(LZSlot)}, Kind: kind})
		now = now.Add(LZSlot)
	}
	return z, now
}

// The string 1 0 00 01 000 0 has five phrases, and has begun a sixth with "0".
//
//	context   followed by 0   by 1
//	(root)    5               1
//	0         2               1
//	00        1               0
//	000       0               0
//
// Of the 7 symbols that follow a 0, one is a 1, so r = (1+1)/(7+2) = 2/9. The
// chance after 0 is then (1+4/9)/5 = 13/45.
func TestLZFollowsACaseWorkedOutInFull(t *testing.T) {
	z, start := lzAfter("1" + "0" + "00" + "01" + "000" + "0")
	if length, busy, seen := z.Context(); length != LZSlot || busy != 1 || seen != 3 || len(z.nodes) != 6 {
		t.Errorf("the context is %v, %d of %d, in %d nodes", length, busy, seen, len(z.nodes))
	}
	at := func(minute int) time.Time { return start.Add(time.Duration(minute) * time.Minute) }
	check := func(minute, lead int, want float64, wantUntil int) {
		t.Helper()
		got, until := z.Risk(at(minute), start, time.Duration(lead)*time.Minute)
		if math.Abs(got*15-want) > 1e-12 || !until.Equal(at(wantUntil)) {
			t.Errorf("minute %d: got %v until %v, want %v until minute %d", minute, got*15, until.Sub(start), want, wantUntil)
		}
	}
	observe := func(from, to int, kind timeline.Kind) {
		z.Observe(timeline.Segment{Span: timeline.Span{Start: at(from), End: at(to)}, Kind: kind})
	}
	check(0, 1, 13.0/45, 14)
	check(14, 1, 13.0/45, 15)
	// One more 0 makes r = 1/5, and the context 00. A lead can reach 000.
	observe(0, 15, timeline.Absence)
	check(15, 1, (2.0/5)/3, 29)
	check(15, 20, (2.0/5)/2, 25)
	// A presence makes the slot busy, which ends the phrase 001.
	observe(15, 16, timeline.Presence)
	observe(16, 22, timeline.Absence)
	check(22, 1, (1+2.0/5)/8, 29)
}

func TestLZLearnsNothingFromAGap(t *testing.T) {
	z, _ := lzAfter("0" + "0??" + "1")
	if want := []lzNode{{child: [2]int32{1, 2}, count: [2]int32{2, 1}}, {}, {}}; !reflect.DeepEqual(z.nodes, want) || z.afterIdle != [2]int{1, 0} {
		t.Errorf("got %v and %v", z.nodes, z.afterIdle)
	}
}

func TestLZDoesNotMindHowHistoryIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		machine := testenv.Traces().Draw(t, "trace")[0]
		piece := time.Duration(rapid.IntRange(200, 4000).Draw(t, "piece")) * time.Second
		whole, cut := NewLZ(), NewLZ()
		for segment := range machine.Segments(timeline.Extent(machine.Presences)) {
			whole.Observe(segment)
			for at := segment.Start; at.Before(segment.End); at = at.Add(piece) {
				cut.Observe(timeline.Segment{Span: segment.Clip(timeline.Span{Start: at, End: at.Add(piece)}), Kind: segment.Kind})
			}
		}
		if !reflect.DeepEqual(whole, cut) {
			t.Fatalf("got %+v\nwant %+v", cut, whole)
		}
	})
}
