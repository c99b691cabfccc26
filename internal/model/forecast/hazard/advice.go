package hazard

import (
	"fmt"
	"math"
	"time"

	"gonum.org/v1/gonum/floats"

	"sublet/internal/model/regress"
	"sublet/internal/model/timeline"
)

const (
	adviceVersion = 1
	// AdviceLife is how long advice counts after it was taken.
	AdviceLife = 5 * time.Minute
	// maxShift bounds advice to a factor of about 50 either way.
	maxShift = 4
	// A machine's own forecast always counts, whatever a hub says.
	minTrust, maxTrust = 0.25, 1.5
)

// Advice is a hub's correction to the forecasts of a room's machines, for what the
// room is doing now. It is the same for all of them.
type Advice struct {
	Version int `json:"version"`
	// Trust scales how far the log of a machine's rate of return is from a
	// usual one, and Shift is then added. 1 and 0 change nothing.
	Trust float64 `json:"trust"`
	Shift float64 `json:"shift"`
}

// Check returns an error if the advice cannot be used.
func (a *Advice) Check() error {
	if a.Version != adviceVersion {
		return fmt.Errorf("the advice has version %d, and this sublet reads version %d", a.Version, adviceVersion)
	}
	if usable := minTrust <= a.Trust && a.Trust <= maxTrust; !usable {
		return fmt.Errorf("the advice has a trust of %v, which is not a number from %v to %v", a.Trust, minTrust, maxTrust)
	}
	if usable := math.Abs(a.Shift) <= maxShift; !usable {
		return fmt.Errorf("the advice has a shift of %v, which is not a number from -%d to %[2]d", a.Shift, maxShift)
	}
	return nil
}

// takenAdvice is the advice that a forecaster has taken. Times are Unix seconds.
type takenAdvice struct {
	// latest stands from the second at which it was taken until expiry.
	latest        Advice
	taken, expiry int64
	// held is the advice for the step that starts at heldFor. Holding it for a
	// whole step keeps a lease from following each report up and down.
	held    Advice
	heldFor int64
}

// TakeAdvice lets advice count from now, by this machine's clock, for
// AdviceLife. Nil, or advice that fails its check, changes nothing. Nothing is
// learned from advice, so once it expires every forecast is just what it would
// have been without.
func (f *Forecaster) TakeAdvice(advice *Advice, now time.Time) error {
	if advice == nil {
		return nil
	}
	if err := advice.Check(); err != nil {
		return err
	}
	f.takenAdvice.latest, f.takenAdvice.taken, f.takenAdvice.expiry = *advice, now.Unix(), now.Add(AdviceLife).Unix()
	return nil
}

// advised returns the rate in the step under way, and the second until which it
// stands.
func (f *Forecaster) advised() (rate float64, until int64) {
	c, s := &f.takenAdvice, &f.step
	if f.cursor < c.taken || f.cursor >= c.expiry {
		return s.rate, s.end
	}
	if c.heldFor != s.start {
		c.held, c.heldFor = c.latest, s.start
	}
	log := usualLog + c.held.Trust*(math.Log(s.rate)-usualLog) + c.held.Shift
	return math.Exp(min(0, log)), min(s.end, c.expiry)
}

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
