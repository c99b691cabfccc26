package policy

import (
	"fmt"
	"math"
	"time"

	"sublet/internal/model/forecast/hazard"
	"sublet/internal/model/timeline"
)

const (
	// habitDays of history make a time of day worth quoting, and weekdayDays a
	// day of the week.
	habitDays, weekdayDays = 3, 14
	// shortBreak is the idle time up to which idleness, more than habit, is why
	// a return is likely.
	shortBreak = time.Hour
)

// hazardPolicy lends by the cost, on the hazard of the owner's return.
type hazardPolicy struct {
	CostRule
	forecaster *hazard.Forecaster
	zone       *time.Location
}

func newHazard(s Settings) Policy {
	forecaster := hazard.New(s.Weights, s.Zone)
	return hazardPolicy{CostRule{forecaster, s.Cost}, forecaster, s.Zone}
}

func (p hazardPolicy) Explain(q Query) Explanation {
	risk, _ := p.Risk(q.Now, q.IdleSince, q.Lead)
	e, days := p.lookAhead(q), p.forecaster.Days()
	odds := fmt.Sprintf(" (the chance of your return is 1 in %.0f a minute, and lending needs under 1 in %.0f)",
		1/risk, 1/riskLimit(p.Cost, q.Lent))
	switch lend := p.Decide(q).Lend; {
	case !lend && q.Now.Sub(q.IdleSince) < shortBreak:
		e.Because = "this looks like a short break" + odds
	case !lend && days < habitDays:
		e.Because = "people often come back at this time, and your own habits are not known yet" + odds
	case !lend:
		e.Because = "you are often here around " + p.sayHabit(q.Now.Add(q.Lead), days) + odds
	case days < habitDays:
		e = Explanation{Because: "a return is unlikely just now; your habits are not known yet"}
	case e.Return.IsZero():
		e.Because = "you are not expected back this week"
	default:
		e.Because = "you are usually back around " + p.sayHabit(e.Return, days)
	}
	return e
}

// lookAhead finds, within a week, the time by which the owner is as likely back
// as not, and any reclaim that the risk will force before it.
func (p hazardPolicy) lookAhead(q Query) (e Explanation) {
	var expected float64
	for step, rate := range p.forecaster.Ahead(q.Now, q.IdleSince) {
		if e.Reclaim.IsZero() && rate >= riskLimit(p.Cost, true) {
			e.Reclaim = step.Start.Add(-q.Lead)
		}
		expected += rate * step.Duration().Minutes()
		if expected >= math.Ln2 {
			e.Return = step.End
			break
		}
		if step.Start.Sub(q.Now) > timeline.Week {
			break
		}
	}
	return e
}

func (p hazardPolicy) sayHabit(t time.Time, days int) string {
	t = t.Round(5 * time.Minute).In(p.zone)
	if days < weekdayDays {
		return t.Format("15:04")
	}
	return t.Format("15:04 on Monday") + "s"
}
