package preloadsim

import (
	"cmp"
	"time"

	"sublet/internal/model/preload"
	"sublet/internal/model/timeline"
	"sublet/internal/study/parallel"
)

// forEachPolicy returns f's answer for each policy, in their order.
func forEachPolicy[T any](policies []preload.Settings, f func(preload.Settings) (T, error)) ([]T, error) {
	answers, errs := make([]T, len(policies)), make([]error, len(policies))
	parallel.For(len(policies), func(i int) { answers[i], errs[i] = f(policies[i]) })
	return answers, cmp.Or(errs...)
}

// overall simulates, and leaves out the measures by image.
func overall(lab Lab, settings preload.Settings) (Result, error) {
	result, err := Simulate(lab, settings, nil)
	result.Images = nil
	return result, err
}

// Compare runs each policy on the same lab. The results have no Images.
func Compare(lab Lab, policies []preload.Settings) (Comparison, error) {
	results, err := forEachPolicy(policies, func(s preload.Settings) (Result, error) { return overall(lab, s) })
	return Comparison{results}, err
}

// Target is the service that a lab should give. Blocking is part of it because a
// blocked request is left out of the mean wait.
type Target struct {
	// Wait is what the mean wait must be under.
	Wait time.Duration
	// Blocking is the largest share of requests that may be blocked.
	Blocking float64
}

func (t Target) metBy(r Result) bool {
	return r.MeanWait < t.Wait.Seconds() && r.Blocking <= t.Blocking && (r.Reserved == nil || r.Reserved.OnTime == r.Reserved.Machines)
}

// Size is the machines that a policy needs. If the target was not met, the
// result is that of the most machines allowed.
type Size struct {
	Met bool `json:"met"`
	Result
}

// SizeFor finds, for each policy, a number of machines up to the lab's that meets
// the target while one fewer does not. It doubles and then bisects, so it takes
// more machines to do no harm, which holds but for noise.
func SizeFor(lab Lab, policies []preload.Settings, target Target) (Sizes, error) {
	sizes, err := forEachPolicy(policies, func(s preload.Settings) (Size, error) { return sizeFor(lab, s, target) })
	return Sizes{timeline.Seconds(target.Wait), target.Blocking, sizes}, err
}

func sizeFor(lab Lab, settings preload.Settings, target Target) (best Size, err error) {
	most, tooFew := lab.Machines, 0
	for lab.Machines = min(16, most); ; {
		result, err := overall(lab, settings)
		if err != nil {
			return best, err
		}
		if target.metBy(result) {
			best = Size{true, result}
		} else {
			tooFew = lab.Machines
		}
		switch {
		case tooFew == most:
			return Size{false, result}, nil
		case !best.Met:
			lab.Machines = min(2*tooFew, most)
		case best.Machines == tooFew+1:
			return best, nil
		default:
			lab.Machines = (tooFew + best.Machines) / 2
		}
	}
}
