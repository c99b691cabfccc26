package jobtime

import (
	"slices"
	"testing"
	"time"
)

func TestARepeatIsPredictedFromRecentRunsThatAreNotCrashes(t *testing.T) {
	const h = time.Hour
	crashes := slices.Repeat([]time.Duration{time.Second}, 20)
	for _, c := range []struct {
		runs          []time.Duration
		elapsed, want time.Duration
	}{
		{nil, 0, 0},
		{[]time.Duration{h, h, h, 9 * h}, 0, h},
		{[]time.Duration{h, h, h, 3 * h, 3 * h, 3 * h}, 0, 3 * h},
		{[]time.Duration{h, h, h, 9 * h}, 2 * h, 9 * h},
		{slices.Concat([]time.Duration{h}, crashes), 0, h},
		{slices.Concat(crashes, []time.Duration{h}), 0, h},
		{crashes, 0, time.Second},
	} {
		if got := PredictRepeat(c.runs, c.elapsed).Run; got != c.want {
			t.Errorf("%v after %v: %v, want %v", c.runs, c.elapsed, got, c.want)
		}
	}
}
