package preloadsim

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"sublet/internal/format/report"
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
	case a == MachinesAxis && value > preload.MaxMachines:
		return fmt.Errorf("a value of %s must be at most %d", a, preload.MaxMachines)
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
func Vary(s Scenario, policies []preload.Settings, axis Axis, value float64) (Point, error) {
	if err := axis.Check(value); err != nil {
		return Point{}, err
	}
	switch axis {
	case MachinesAxis:
		s.Machines = int(value)
	case ImagesAxis:
		s.Model.Images, s.TopImages = int(value), int(value)
	case ThresholdAxis:
		policies = slices.Clone(policies)
		for i := range policies {
			policies[i].Threshold = int(value)
		}
	case RateAxis:
		s.Model.Rate = value
		if s.Log != nil {
			return Point{}, errors.New("a log has its own rate; sweep over its machines, or leave it out to use the Poisson model")
		}
	}
	lab, err := s.Lab()
	if err != nil {
		return Point{}, err
	}
	comparison, err := Compare(lab, policies)
	return Point{value, comparison.Policies}, err
}

const mostSweepValues = 100

// sweepAxes gives each axis its heading, and the values that it takes by default.
var sweepAxes = map[Axis]struct{ heading, values string }{
	MachinesAxis:  {"Machines", "20,30,40,50,75,100,150"},
	RateAxis:      {"Requests a minute", "0.1:1.1:0.2"},
	ImagesAxis:    {"Images", "1,5,10,20,30,40,50"},
	ThresholdAxis: {"K", "1:6:1"},
}

// ParseSweep reads AXIS, AXIS=A,B,C or AXIS=FROM:TO:STEP.
func ParseSweep(spec string) (axis Axis, values []float64, err error) {
	name, list, listed := strings.Cut(spec, "=")
	axis = Axis(strings.ToLower(name))
	if err := axis.Check(1); err != nil {
		return "", nil, err
	}
	if !listed {
		list = sweepAxes[axis].values
	}
	errSpelling := fmt.Errorf("--sweep %.60q: give up to %d values, as in %s=1,2,4 or %[3]s=FROM:TO:STEP", spec, mostSweepValues, axis)
	ranged := strings.Contains(list, ":")
	for text := range strings.SplitSeq(strings.ReplaceAll(list, ":", ","), ",") {
		value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil || len(values) == mostSweepValues {
			return "", nil, errSpelling
		}
		if err := axis.Check(value); err != nil {
			return "", nil, fmt.Errorf("--sweep %.60q: %w", spec, err)
		}
		values = append(values, value)
	}
	if !ranged {
		return axis, values, nil
	}
	if len(values) != 3 || strings.Contains(list, ",") || values[1] < values[0] || (values[1]-values[0])/values[2] > mostSweepValues-1 {
		return "", nil, errSpelling
	}
	from, to, step := values[0], values[1], values[2]
	values = nil
	// Rounding keeps 0.1 + 0.2 from showing as 0.30000000000000004, or missing the end.
	for i := range int(math.Floor((to-from)/step+1e-9)) + 1 {
		value, _ := strconv.ParseFloat(fmt.Sprintf("%.12g", from+float64(i)*step), 64)
		values = append(values, value)
	}
	return axis, values, nil
}

// Sweep is what a sweep reports.
type Sweep struct {
	Axis   Axis    `json:"sweep"`
	Points []Point `json:"points"`
}

// RunSweep varies the scenario through the values of an axis, and calls progress after each.
func RunSweep(s Scenario, policies []preload.Settings, axis Axis, values []float64, progress func(done, total int64)) (Sweep, error) {
	sweep := Sweep{Axis: axis}
	for i, value := range values {
		point, err := Vary(s, policies, axis, value)
		if err != nil {
			return sweep, err
		}
		sweep.Points = append(sweep.Points, point)
		progress(int64(i+1), int64(len(values)))
	}
	return sweep, nil
}

// Heading names the axis in a table or a plot.
func (a Axis) Heading() string { return sweepAxes[a].heading }

// Describe writes the report as text.
func (r Sweep) Describe(w io.Writer) error {
	header := []string{r.Axis.Heading(), "Utilisation", "Blocked"}
	for _, result := range r.Points[0].Results {
		header = append(header, result.Policy)
	}
	table := report.Table{header}
	for _, point := range r.Points {
		first := point.Results[0]
		row := []string{strconv.FormatFloat(point.Value, 'f', -1, 64), report.Percent(first.Utilisation), report.Percent(first.Blocking)}
		for _, result := range point.Results {
			row = append(row, fmt.Sprintf("%.1f", result.MeanWait))
		}
		table.Add(row...)
	}
	fmt.Fprintf(w, "Mean wait in seconds under each policy. Utilisation and blocking are those of %s.\n\n", header[3])
	return table.Write(w)
}
