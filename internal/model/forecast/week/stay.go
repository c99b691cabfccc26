package week

import (
	"math"
	"slices"

	"sublet/internal/model/regress"
	"sublet/internal/model/timeline"
)

// stay turns hourly chances into the chance of staying free through them all.
// Their product would be too low: one presence fills several hours, and an owner
// who has not come by noon may not come that day. So each hour after the first
// has its chance given that those before it were free, which a regression learns.
type stay struct {
	*regress.Logistic
	pending []stayExample
}

const stayFeatures = 8

// stayExample is a run of hourly chances, of which next is the coming one. Until
// the run begins, next is negative.
type stayExample struct {
	machine, next int
	busy          []float64
	run           freeRun
}

// freeRun sums up the hours that have been free so far.
type freeRun struct {
	// missed is the busy hours that were expected, and recent those of them
	// that were expected in the last few hours.
	missed, recent, last float64
}

func (r *freeRun) pass(busy float64) { *r = freeRun{r.missed + busy, 0.7*r.recent + busy, busy} }

// features describes an hour that follows the run, and has the given chance
// when nothing is known of the run.
func (r *freeRun) features(busy float64) [stayFeatures]float64 {
	// Were a presence never to end, the chance would be what it has risen by.
	rise := max(0, busy-r.last) / (1 - r.last + 1e-9)
	odds := logit(busy)
	return [...]float64{
		odds, 1, max(0, odds+2), logit(rise+0.1*busy) - odds,
		r.last, math.Log1p(r.recent), math.Log1p(r.missed), math.Log1p(r.missed / 10),
	}
}

// free returns the chance of no use in the given number of hours, of which
// busy has the chances. The last hour may be a part of one, but not the first.
func (s *stay) free(busy []float64, hours float64) float64 {
	var run freeRun
	// whole is the most that the chance can be: that of the busiest whole hour.
	chance, whole := 1-busy[0], 1-busy[0]
	for i, p := range busy[1:] {
		run.pass(busy[i])
		x, part := run.features(p), min(1, hours-float64(i+1))
		chance *= math.Pow(1-s.Chance(x[:]), part)
		whole = min(whole, 1-p*part)
	}
	return min(chance, whole)
}

// learnOutcomes learns from the hour that has just passed. An example ends with its first
// hour that is not known to be free.
func (s *stay) learnOutcomes(kinds []timeline.Kind) {
	for i := range s.pending {
		t := &s.pending[i]
		kind := kinds[t.machine]
		if t.next > 0 && kind != timeline.Gap {
			x := t.run.features(t.busy[t.next])
			s.Learn(x[:], outcome(kind), 1)
		}
		if t.next >= 0 {
			t.run.pass(t.busy[t.next])
			if kind != timeline.Absence {
				t.busy = nil
			}
		}
		t.next++
	}
	s.pending = slices.DeleteFunc(s.pending, func(t stayExample) bool { return t.next >= len(t.busy) })
}
