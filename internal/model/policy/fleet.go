package policy

import (
	"sublet/internal/model/forecast/hazard"
	"sublet/internal/model/timeline"
)

// Fleet gives each machine of a trace its policy, for one replay.
type Fleet struct {
	// Policy is called once for each machine, with its place in the trace.
	Policy func(i int) Policy
	// Begin is nil if the machines are independent. Otherwise they must keep in
	// step, a local day at a time, and Begin is called before each.
	Begin func(day timeline.Span)
}

// NewFleet returns the policies for a trace.
func (s Settings) NewFleet(trace timeline.Trace) Fleet {
	forecaster, begin := s.riskForecasters(trace)
	if forecaster == nil {
		return Fleet{Policy: s.heedingEach(trace, func(int) Policy { return s.kind().make(s) })}
	}
	return Fleet{s.heedingEach(trace, func(i int) Policy { return unspoken{byCost{forecaster(i), s.Cost}} }), begin}
}

// ByCost reports whether the policy lends by the cost.
func (s Settings) ByCost() bool { return s.Name == "hazard" || s.Name == "lz" }

// riskForecasters returns nil for a policy that does not go by cost.
func (s Settings) riskForecasters(trace timeline.Trace) (forecaster func(i int) riskForecaster, begin func(timeline.Span)) {
	switch {
	case !s.ByCost():
		return nil, nil
	case s.Name == "lz":
		return func(int) riskForecaster { return newLZForecaster(s) }, nil
	case s.NewcomerDays > 0:
		return s.newcomers(trace), nil
	case s.Advice || s.HeadStart:
		return s.enrolledForecasters(trace)
	case s.Solo:
		return func(int) riskForecaster { return hazard.New(s.Weights, s.Zone) }, nil
	default:
		fleet := hazard.NewFleet(trace, s.Weights, s.Zone)
		return func(i int) riskForecaster { return fleet.Machine(i) }, fleet.Begin
	}
}

// heedingEach gives each machine's policy its part of the calendar.
func (s Settings) heedingEach(trace timeline.Trace, plain func(i int) Policy) func(int) Policy {
	if len(s.Calendar) == 0 {
		return plain
	}
	names := make([]string, len(trace))
	for i, machine := range trace {
		names[i] = machine.Name
	}
	return func(i int) Policy { return s.heeding(s.Calendar.For(names[i], names), plain(i)) }
}

// unspoken is a policy in a replay, where nobody asks why.
type unspoken struct{ byCost }

func (unspoken) Explain(Query) Explanation { return Explanation{} }
