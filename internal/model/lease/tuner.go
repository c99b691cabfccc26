package lease

import (
	"math"

	"sublet/internal/model/policy"
)

const (
	// closeEnough is the excess of harvest at which a search stops.
	closeEnough = 0.0002
	// HarvestTolerance is the most by which a harvest may differ from the one
	// asked for, and still be called that.
	HarvestTolerance = 0.002
	// searchSteps halve a knob's range to less than its four digits.
	searchSteps = 16
	curvePoints = 24
)

// Tuner tries one policy on one trace at many settings.
type Tuner struct {
	trial    Trial
	settings policy.Settings
	tape     *policy.Tape
}

// NewTuner returns a tuner that starts from the settings. If the policy's
// forecasts can be shared between settings, they are made now.
func (t Trial) NewTuner(settings policy.Settings) *Tuner {
	tape, recorders := settings.NewTape(t.Trace)
	if tape != nil {
		t.run(settings, recorders)
	}
	return &Tuner{t, settings, tape}
}

// Run replays the trace at other settings of the same policy.
func (t *Tuner) Run(settings policy.Settings) Result {
	if t.tape == nil {
		return t.trial.Run(settings)
	}
	return t.trial.run(settings, t.tape.Fleet(settings))
}

// Reach returns the replay whose harvest is the least that is not below the
// target, or the highest if none reaches it. Where the policy's own knob is too
// coarse or too weak, a longer recruitment threshold takes off the rest.
func (t *Tuner) Reach(target float64) Result {
	best := t.search(t.settings.Knob(), t.settings, target)
	if best.Score.Returns == 0 || best.Score.Harvest()-target <= HarvestTolerance {
		return best
	}
	floor, longer := best.Settings.Threshold(), policy.TimeoutKnob()
	turn := longer.Turn
	longer.Turn = func(s policy.Settings, caution float64) policy.Settings {
		s = turn(s, caution)
		s.Timeout = max(s.Timeout, floor)
		return s
	}
	return t.search(longer, best.Settings, target)
}

func (t *Tuner) search(knob policy.Knob, from policy.Settings, target float64) Result {
	var best Result
	excess := math.Inf(1)
	for low, high, step := 0.0, 1.0, 0; step < searchSteps && excess > closeEnough; step++ {
		caution := (low + high) / 2
		result := t.Run(knob.Turn(from, caution))
		if result.Score.Returns == 0 {
			return t.Run(from)
		}
		over := result.Score.Harvest() - target
		if over < 0 {
			high = caution
			continue
		}
		if low = caution; over < excess {
			best, excess = result, over
		}
	}
	if math.IsInf(excess, 1) {
		return t.Run(knob.Turn(from, 0))
	}
	return best
}

// Curve returns the scores along the policy's own knob, until the harvest has
// fallen below least.
func (t *Tuner) Curve(least float64) []Score {
	var scores []Score
	for i := range curvePoints + 1 {
		score := t.Run(t.settings.Knob().Turn(t.settings, float64(i)/curvePoints)).Score
		if scores = append(scores, score); score.Returns == 0 || score.Harvest() < least {
			break
		}
	}
	return scores
}
