package jobtime

import "math"

// calibration sets how much of a distribution each end of an interval leaves out. It
// shrinks at each miss and grows at each hit, by steps that balance when the
// intervals hold Coverage of the jobs, whether or not the distributions are right.
type calibration struct {
	logShare float64
	seen     int
}

const (
	leastTail, mostTail = 1e-4, 0.45
	// The step starts large, so that a short log is served too.
	firstTailStep, lastTailStep = 0.3, 0.01
)

func newCalibration() calibration { return calibration{logShare: math.Log((1 - Coverage) / 2)} }

func (t *calibration) share() float64 { return math.Exp(t.logShare) }

func (t *calibration) observe(held bool) {
	step := max(lastTailStep, firstTailStep/math.Sqrt(1+float64(t.seen)/20))
	t.seen++
	if held {
		t.logShare += step * (1 - Coverage)
	} else {
		t.logShare -= step * Coverage
	}
	t.logShare = min(max(t.logShare, math.Log(leastTail)), math.Log(mostTail))
}
