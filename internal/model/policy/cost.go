package policy

import (
	"time"

	"sublet/internal/model/timeline"
)

// hysteresis is how far under its limit the risk must fall before a lease starts.
// With much less, the comings and goings of a room make its machines flap.
const hysteresis = 1.6

// RiskForecaster gives the chance, in a minute, that the owner returns.
type RiskForecaster interface {
	Observe(timeline.Segment)
	// Risk returns the highest chance in any minute from now to the end of the
	// lead, and the time until which that answer stands. The answer does not
	// depend on when, or how often, it is asked for.
	Risk(now, idleSince time.Time, lead time.Duration) (chance float64, until time.Time)
}

// riskLimit returns the risk under which the machine is lent. A minute's lending
// gains one minute, and loses the cost times the chance of a return.
func riskLimit(cost float64, lent bool) float64 {
	if lent {
		return 1 / cost
	}
	return 1 / (cost * hysteresis)
}

// Lends reports whether a risk is low enough to lend at a cost. It takes the risk
// in single precision, so that a replay from cached risks decides as the agent does.
func Lends(risk float32, cost float64, lent bool) bool { return float64(risk) < riskLimit(cost, lent) }

// CostRule is the rule of the policies that forecast a risk.
type CostRule struct {
	RiskForecaster
	// Cost is as in Settings.
	Cost float64
}

// Decide lends while the risk is under the limit that the cost sets.
func (p CostRule) Decide(q Query) Verdict {
	risk, until := p.Risk(q.Now, q.IdleSince, q.Lead)
	return Verdict{Lend: Lends(float32(risk), p.Cost, q.Lent), Until: until}
}
