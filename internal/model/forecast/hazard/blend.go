package hazard

import (
	"math"
	"time"

	"gonum.org/v1/gonum/floats"

	"sublet/internal/model/regress"
	"sublet/internal/model/timeline"
)

const (
	// blendSample machines are replayed to fit a blend, which is kept for
	// blendLife. Their first blendWarmUp days are only learned from.
	blendSample = 16
	blendLife   = timeline.Week
	blendWarmUp = 14
	// blendPrecision is how many returns of evidence hold each weight to changing
	// nothing, so that a room which says little leaves its machines alone.
	blendPrecision = 40
	// usualLog is the log of a usual rate, which a blend's trust leaves alone.
	usualLog = -6
)

// blend weighs a machine's own forecast against what its room is doing. How much
// a room says differs too much between a library and an office to be shipped.
type blend []float64

// Where a blend's weights lie. Those of the crowd's features come last.
const (
	trustAt = iota
	levelAt
	crowdAt
)

func neutralBlend() blend {
	b := make(blend, crowdAt+crowdCount)
	b[trustAt], b[levelAt] = 1, usualLog
	return b
}

// advice returns the blend's answer to the crowd's features.
func (b blend) advice(x []float64) *Advice {
	return &Advice{
		Version: adviceVersion, Trust: min(max(math.Round(b[trustAt]*100)/100, minTrust), maxTrust),
		Shift: blur(b[levelAt]-usualLog+floats.Dot(b[crowdAt:], x), maxShift),
	}
}

// fitBlend returns the blend that would have served the members best.
func fitBlend(members timeline.Trace, window timeline.Span, weights Weights, zone *time.Location) blend {
	neutral := neutralBlend()
	fitted, err := fitRate(blendExamples(members, window, weights, zone), regress.NewPrior(neutral, blendPrecision))
	if err != nil || math.IsNaN(floats.Sum(fitted)) {
		return neutral
	}
	return fitted
}

// blendExamples replays some of the members as agents that are alone. It keeps
// every return, and takes steps in proportion to their forecast rate.
func blendExamples(members timeline.Trace, window timeline.Span, weights Weights, zone *time.Location) (examples []example) {
	const (
		// Nothing is lent in the first minutes of an absence.
		unlentSeconds = 5 * 60
		// So many steps are taken for each expected return, and of the rest.
		stepsPerReturn, leastChance = 3, 0.02
	)
	room, sample := newCrowd(members), evenly(members, blendSample)
	agents := make([]*Forecaster, len(sample))
	var owed float64
	for i := range agents {
		agents[i] = New(weights, zone)
		agents[i].witness = func(s *step, minutes, returns float64) {
			if agents[i].days < blendWarmUp || s.start-s.since < unlentSeconds {
				return
			}
			var e example
			chance := min(1, stepsPerReturn*s.rate*minutes+leastChance)
			owed += chance
			if owed >= 1 {
				owed, e.minutes = owed-1, minutes/chance
			} else if returns == 0 {
				return
			}
			e.returns, e.x[trustAt], e.x[levelAt] = returns, math.Log(s.rate)-usualLog, 1
			copy(e.x[crowdAt:], room.at(s.start))
			examples = append(examples, e)
		}
	}
	for _, day := range timeline.Days(window, zone) {
		room.begin(day, zone)
		for i, machine := range sample {
			for segment := range machine.Segments(day) {
				agents[i].Observe(segment)
			}
		}
	}
	return examples
}
