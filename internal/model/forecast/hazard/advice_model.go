package hazard

import (
	"math"
	"time"

	"gonum.org/v1/gonum/floats"

	"sublet/internal/model/regress"
	"sublet/internal/model/timeline"
)

const (
	// adviceSample machines are replayed to fit a model, which is kept for
	// adviceModelLife. Their first adviceWarmUp days are only learned from.
	adviceSample    = 16
	adviceModelLife = timeline.Week
	adviceWarmUp    = 14
	// advicePrecision is that of the prior, in returns. Its mean changes no forecast, so
	// that a room which says little leaves its machines alone.
	advicePrecision = 40
	// usualLog is the log of a usual rate, which the trust leaves alone.
	usualLog = -6
)

// adviceModel is the weights of a Poisson regression on a machine's own forecast and
// its room's features. How much a room says differs too much between a library and an
// office for these to be shipped.
type adviceModel []float64

// Where an adviceModel's weights lie. Those of the group's features come last.
const (
	trustAt = iota
	levelAt
	groupAt
)

func neutralModel() adviceModel {
	b := make(adviceModel, groupAt+groupCount)
	b[trustAt], b[levelAt] = 1, usualLog
	return b
}

// advice returns the model's answer to the group's features.
func (b adviceModel) advice(x []float64) *Advice {
	return &Advice{
		Version: adviceVersion, Trust: min(max(math.Round(b[trustAt]*100)/100, minTrust), maxTrust),
		Shift: quantise(b[levelAt]-usualLog+floats.Dot(b[groupAt:], x), maxShift),
	}
}

// fitAdviceModel returns the model that would have served the members best.
func fitAdviceModel(members timeline.Trace, window timeline.Span, weights Weights, zone *time.Location) adviceModel {
	neutral := neutralModel()
	fitted, err := fitRate(adviceExamples(members, window, weights, zone), regress.NewPrior(neutral, advicePrecision))
	if err != nil || math.IsNaN(floats.Sum(fitted)) {
		return neutral
	}
	return fitted
}

// adviceExamples replays some of the members as agents that are alone. It keeps
// every return, and takes steps in proportion to their forecast rate.
func adviceExamples(members timeline.Trace, window timeline.Span, weights Weights, zone *time.Location) (examples []example) {
	const (
		// Nothing is lent in the first minutes of an absence.
		unlentSeconds = 5 * 60
		// So many steps are taken for each expected return, and of the rest.
		stepsPerReturn, leastChance = 3, 0.02
	)
	room, sample := newGroup(members), evenly(members, adviceSample)
	agents := make([]*Forecaster, len(sample))
	var carry float64
	for i := range agents {
		agents[i] = New(weights, zone)
		agents[i].onStep = func(s *step, minutes, returns float64) {
			if agents[i].days < adviceWarmUp || s.start-s.since < unlentSeconds {
				return
			}
			var e example
			chance := min(1, stepsPerReturn*s.rate*minutes+leastChance)
			carry += chance
			if carry >= 1 {
				carry, e.minutes = carry-1, minutes/chance
			} else if returns == 0 {
				return
			}
			e.returns, e.x[trustAt], e.x[levelAt] = returns, math.Log(s.rate)-usualLog, 1
			copy(e.x[groupAt:], room.at(s.start))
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
