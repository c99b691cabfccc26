package policy

import (
	"math"
	"time"

	"sublet/internal/model/forecast/hazard"
	"sublet/internal/model/timeline"
)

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
