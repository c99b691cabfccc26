package jobtime

import (
	"cmp"
	"slices"
	"time"
)

// Repeat is what the earlier runs of one command say of the next.
type Repeat struct {
	// Run is the prediction. Shortest and Longest are of the runs that count.
	Run, Shortest, Longest time.Duration
	// Runs counts them. If it is 0, there is no prediction.
	Runs int
}

// recency is the weight of a run beside that of the next.
const recency = 0.8

// PredictRepeat predicts a command that has so far run for elapsed, from its
// earlier run times, oldest first. Those that it has outlived do not count, nor
// do crashes. A few runs cannot train a network, so the weights are by age alone.
func PredictRepeat(runs []time.Duration, elapsed time.Duration) Repeat {
	var (
		crashes crashFilter
		kept    []time.Duration
	)
	for _, run := range runs {
		if crashes.reject(run, false) {
			continue
		}
		crashes.accept(run)
		if run > elapsed {
			kept = append(kept, run)
		}
	}
	if len(kept) == 0 {
		return Repeat{}
	}
	if crashes.rejectsInstant() && slices.Max(kept) > instantRun {
		kept = slices.DeleteFunc(kept, func(run time.Duration) bool { return run <= instantRun })
	}
	utility := func(candidate time.Duration) (sum float64) {
		for _, run := range kept {
			sum = recency*sum + Accuracy(candidate, run)
		}
		return sum
	}
	best := slices.MaxFunc(kept, func(a, b time.Duration) int { return cmp.Compare(utility(a), utility(b)) })
	return Repeat{Run: best, Shortest: slices.Min(kept), Longest: slices.Max(kept), Runs: len(kept)}
}

// Accuracy is the lesser of two positive times over the greater.
func Accuracy(predicted, actual time.Duration) float64 {
	return float64(min(predicted, actual)) / float64(max(predicted, actual))
}
