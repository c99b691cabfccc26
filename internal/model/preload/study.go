package preload

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"
)

// Label names the policy, and for OPP4 the unusual way of breaking ties.
func (s Settings) Label() string {
	if s = s.withDefaults(); s.Policy == OPP4 && s.Ties == TiesRandom {
		return OPP4 + "-" + TiesRandom
	}
	return s.Policy
}

// inParallel returns f's answer for each policy, in their order.
func inParallel[T any](policies []Settings, f func(Settings) (T, error)) ([]T, error) {
	answers := make([]T, len(policies))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, settings := range policies {
		group.Go(func() (err error) {
			answers[i], err = f(settings)
			return err
		})
	}
	return answers, group.Wait()
}

// overall simulates, and leaves out the measures by image.
func overall(lab Lab, settings Settings) (Result, error) {
	result, err := Simulate(lab, settings, nil)
	result.Images = nil
	return result, err
}

// Compare runs each policy on the same lab. The results have no Images.
func Compare(lab Lab, policies []Settings) ([]Result, error) {
	return inParallel(policies, func(s Settings) (Result, error) { return overall(lab, s) })
}

// Axis is a quantity that a sweep varies.
type Axis string

// The axes of the paper's figures 3 to 6.
const (
	MachinesAxis  Axis = "machines"
	RateAxis      Axis = "rate"
	ImagesAxis    Axis = "images"
	ThresholdAxis Axis = "k"
)

// Check reports whether the axis can take this value.
func (a Axis) Check(value float64) error {
	switch {
	case a != MachinesAxis && a != RateAxis && a != ImagesAxis && a != ThresholdAxis:
		return fmt.Errorf("there is no sweep over %q; choose machines, images, k or rate", string(a))
	case !(value > 0 && value <= 1e6):
		return fmt.Errorf("a value of %s must be above 0, and at most a million", a)
	case a == MachinesAxis && value > MaxMachines:
		return fmt.Errorf("a value of %s must be at most %d", a, MaxMachines)
	case a != RateAxis && value != math.Trunc(value):
		return fmt.Errorf("a value of %s must be a whole number", a)
	}
	return nil
}

// Point is each policy's result at one value of an axis.
type Point struct {
	Value   float64  `json:"value"`
	Results []Result `json:"results"`
}

// Vary compares the policies with one quantity of the scenario changed. For a
// log, fewer images are its most requested ones, and the rate cannot change.
func Vary(s Scenario, policies []Settings, axis Axis, value float64) (Point, error) {
	if err := axis.Check(value); err != nil {
		return Point{}, err
	}
	switch axis {
	case MachinesAxis:
		s.Machines = int(value)
	case ImagesAxis:
		s.Model.Images, s.TopImages = int(value), int(value)
	case RateAxis:
		if s.Model.Rate = value; s.Log != nil {
			return Point{}, errors.New("a log has its own rate; sweep over its machines, or leave it out to use the Poisson model")
		}
	}
	lab, err := s.Lab()
	if err != nil {
		return Point{}, err
	}
	results, err := inParallel(policies, func(settings Settings) (Result, error) {
		if axis == ThresholdAxis {
			settings.Threshold = int(value)
		}
		return overall(lab, settings)
	})
	return Point{value, results}, err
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
func SizeFor(lab Lab, policies []Settings, target Target) ([]Size, error) {
	return inParallel(policies, func(s Settings) (Size, error) { return sizeFor(lab, s, target) })
}

func sizeFor(lab Lab, settings Settings, target Target) (best Size, err error) {
	most, tooFew := lab.Machines, 0
	for lab.Machines = min(16, most); ; {
		result, err := overall(lab, settings)
		if err != nil {
			return best, err
		}
		if target.metBy(result) {
			best = Size{true, result}
		} else if tooFew = lab.Machines; tooFew == most {
			return Size{false, result}, nil
		}
		switch {
		case !best.Met:
			lab.Machines = min(2*tooFew, most)
		case best.Machines == tooFew+1:
			return best, nil
		default:
			lab.Machines = (tooFew + best.Machines) / 2
		}
	}
}
