package policy

import "sublet/internal/model/timeline"

// timeout forecasts nothing. It leaves only the recruitment threshold, which
// the lease applies under every policy.
type timeout struct{}

func (timeout) Observe(timeline.Segment) {}

func (timeout) Decide(Query) Verdict { return Verdict{Lend: true} }

func (timeout) Explain(Query) Explanation {
	return Explanation{Because: "the timeout policy does not predict your return"}
}
