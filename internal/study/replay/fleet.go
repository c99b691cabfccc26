package replay

import (
	"sublet/internal/model/forecast"
	"sublet/internal/model/forecast/hazard"
	"sublet/internal/model/policy"
	"sublet/internal/model/timeline"
)

// Sharing says what the hazard policy of each machine knows of the others. With
// the zero value they all learn together.
type Sharing struct {
	// Solo gives each machine only its own history.
	Solo bool
	// Advice and HeadStart give each machine its own history, and that part of
	// what a hub would have sent it.
	Advice, HeadStart bool
	// NewcomerDays, unless it is zero, has the machines replaced by new ones, which
	// are scored on so many first days. It is at most MaxNewcomerDays.
	NewcomerDays int
}

// fleet gives each machine of a trace its policy, for one replay.
type fleet struct {
	// policy is called once for each machine, with its place in the trace.
	policy func(i int) policy.Policy
	// begin is nil if the machines are independent. Otherwise they must keep in
	// step, a local day at a time, and begin is called before each.
	begin func(day timeline.Span)
}

func (t Trial) newFleet(s policy.Settings) fleet {
	if !s.ByCost() {
		return fleet{policy: func(int) policy.Policy { return s.NewBase() }}
	}
	forecaster, begin := t.riskForecasters(s)
	return fleet{begin: begin, policy: func(i int) policy.Policy {
		return costPolicy{CostRule: policy.CostRule{RiskForecaster: forecaster(i), Cost: s.Cost}}
	}}
}

// forecasters returns the forecaster of the trace's i-th machine.
type forecasters func(i int) policy.RiskForecaster

// riskForecasters is for a policy that goes by cost. It also returns a fleet's begin.
func (t Trial) riskForecasters(s policy.Settings) (forecasters, func(day timeline.Span)) {
	switch {
	case s.Name == "lz":
		return func(int) policy.RiskForecaster { return forecast.NewLZ() }, nil
	case t.NewcomerDays > 0:
		return t.newcomers(s), nil
	case t.Advice || t.HeadStart:
		return t.enrolledForecasters(s)
	case t.Solo:
		return func(int) policy.RiskForecaster { return hazard.New(s.Weights, s.Zone) }, nil
	default:
		fleet := hazard.NewFleet(t.Trace, s.Weights, s.Zone)
		return func(i int) policy.RiskForecaster { return fleet.Machine(i) }, fleet.Begin
	}
}

// costPolicy is the agent's rule, on a forecaster that the replay has made.
type costPolicy struct {
	policy.CostRule
	unexplained
}

// unexplained completes a policy for a replay, where nobody asks why.
type unexplained struct{}

func (unexplained) Explain(policy.Query) policy.Explanation { return policy.Explanation{} }
