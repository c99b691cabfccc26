package policy

import (
	"time"

	"sublet/internal/model/timeline"
)

// hysteresis is how far under the bar the risk must fall before a lease starts.
// With much less, the comings and goings of a room make its machines flap.
const hysteresis = 1.6

// riskForecaster gives the chance, in a minute, that the owner returns.
type riskForecaster interface {
	Observe(timeline.Segment)
	// Risk returns the highest chance in any minute from now to the end of the
	// lead, and the time until which that answer stands. The answer does not
	// depend on when, or how often, it is asked for.
	Risk(now, idleSince time.Time, lead time.Duration) (chance float64, until time.Time)
}

// bar returns the risk under which the machine is lent. A minute's lending
// gains one minute, and loses the cost times the chance of a return.
func bar(cost float64, lent bool) float64 {
	if lent {
		return 1 / cost
	}
	return 1 / (cost * hysteresis)
}

// under reports whether to lend. Risks are compared in the precision that a tape
// keeps.
func under(risk float32, cost float64, lent bool) bool { return float64(risk) < bar(cost, lent) }

// byCost is the rule of the policies that forecast a risk.
type byCost struct {
	riskForecaster
	cost float64
}

func (p byCost) Decide(q Query) Verdict {
	risk, until := p.Risk(q.Now, q.IdleSince, q.Lead)
	return Verdict{Lend: under(float32(risk), p.cost, q.Lent), Until: until}
}
