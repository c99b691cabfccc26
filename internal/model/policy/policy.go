// Package policy turns a forecast into "lend" or "reclaim".
package policy

import (
	"errors"
	"math"
	"time"

	"sublet/internal/model/forecast/hazard"
	"sublet/internal/model/timeline"
)

// Policy decides for one machine. It is asked only while the owner is away,
// and no decision may depend on when or how often it was asked before.
type Policy interface {
	// Observe takes the machine's next segment of history. Segments come in
	// order, and up to the time of each query.
	Observe(timeline.Segment)
	Decide(Query) Verdict
	// Explain words what Decide answers. It may be far slower.
	Explain(Query) Explanation
}

// Query asks whether the machine should be lent now.
type Query struct {
	Now time.Time
	// IdleSince is the time of the owner's last input.
	IdleSince time.Time
	// Lent says whether it is lent already, for hysteresis.
	Lent bool
	// Lead is how long before the owner's return reclaim must start.
	Lead time.Duration
}

// Verdict answers a query.
type Verdict struct {
	Lend bool
	// Until is when to ask again, and lies after the query. Zero means that
	// the verdict stands for the rest of the absence.
	Until time.Time
}

// Explanation is a verdict in the owner's words.
type Explanation struct {
	// Because is a clause, such as "you are usually back around 08:50".
	Because string
	// Return is when the owner is next expected, or zero.
	Return time.Time
	// Reclaim is when the policy expects to end a lease, if that may be sooner than
	// a lead before Return.
	Reclaim time.Time
}

// timeout forecasts nothing. It leaves only the recruitment threshold, which
// the lease applies under every policy.
type timeout struct{}

func (timeout) Observe(timeline.Segment) {}

func (timeout) Decide(Query) Verdict { return Verdict{Lend: true} }

func (timeout) Explain(Query) Explanation {
	return Explanation{Because: "the timeout policy does not predict your return"}
}

// Odds is a policy that can also say how likely an absence is to last.
type Odds interface {
	Policy
	// StaysAway returns the chance that the owner is not back before until.
	StaysAway(q Query, until time.Time) float64
}

// New returns the policy for a machine that is alone and has no history. The
// settings must have passed Check. Most policies give no chances, so the odds
// are always the hazard forecaster's.
func (s Settings) New() Odds {
	base := s.NewBase()
	if own, shared := base.(hazardPolicy); shared {
		return odds{WithCalendar(base, s.Calendar, s.Zone), own.forecaster, true}
	}
	return odds{WithCalendar(base, s.Calendar, s.Zone), hazard.New(s.Weights, s.Zone), false}
}

type odds struct {
	Policy
	forecaster *hazard.Forecaster
	// shared is set if the policy feeds the forecaster itself.
	shared bool
}

func (o odds) Observe(segment timeline.Segment) {
	o.Policy.Observe(segment)
	if !o.shared {
		o.forecaster.Observe(segment)
	}
}

func (o odds) StaysAway(q Query, until time.Time) float64 {
	// The chance changes little after this, and the walk must end.
	ahead := timeline.Span{Start: q.Now, End: timeline.Earlier(until, q.Now.Add(4*timeline.Week))}
	var expected float64
	for step, rate := range o.forecaster.Ahead(q.Now, q.IdleSince) {
		if !step.Start.Before(ahead.End) {
			break
		}
		expected += rate * max(0, step.Clip(ahead).Duration().Minutes())
	}
	return math.Exp(-expected)
}

// ApplyAdvice gives a policy that Settings.New made what a hub has just sent. Either
// part may be nil, and a part that fails its check is left out and reported.
// Advice counts for hazard.AdviceLife from now, so give it once, as it arrives.
// A head start may be given again and again, and must be after a policy is
// rebuilt. Only the hazard policy's verdicts change, but any policy's odds do.
func ApplyAdvice(p Policy, advice *hazard.Advice, headStart *hazard.HeadStart, now time.Time) error {
	o, ok := p.(odds)
	if !ok {
		return errors.New("this policy has no forecaster that could hear a hub")
	}
	return errors.Join(o.forecaster.TakeHeadStart(headStart), o.forecaster.TakeAdvice(advice, now))
}
