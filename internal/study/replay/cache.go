package replay

import (
	"slices"
	"sort"
	"time"

	"sublet/internal/model/policy"
	"sublet/internal/model/timeline"
)

// riskCache holds the risks that were forecast in one replay of a trace. They do
// not depend on the cost, so a replay at another cost can read them back in place
// of forecasting again.
type riskCache struct {
	// origin is the Unix second from which an entry counts.
	origin int64
	// machines has the entries of each machine of the trace, in order of time.
	machines [][]entry
}

// entry is a risk, and the second until which it stood.
type entry struct {
	until uint32
	risk  float32
}

// cacheRisks fills a cache by a replay that lends nothing. The policy must go by
// cost, and the replays that read the cache must have no lower a threshold.
func (t Trial) cacheRisks(s policy.Settings) *riskCache {
	c := &riskCache{t.Trace.Extent().Start.Unix(), make([][]entry, len(t.Trace))}
	forecaster, begin := t.riskForecasters(s)
	record := func(i int) policy.Policy {
		return &recorder{RiskForecaster: forecaster(i), origin: c.origin, entries: &c.machines[i]}
	}
	// The risks are needed at the times that a calendar would overrule too.
	s.Calendar = nil
	t.run(s, fleet{policy: record, begin: begin})
	return c
}

// fleet returns policies that decide as those of Trial.newFleet would.
func (c *riskCache) fleet(cost float64) fleet {
	return fleet{policy: func(i int) policy.Policy { return &cachedPolicy{origin: c.origin, rest: c.machines[i], cost: cost} }}
}

// recorder is the policy that fills one machine's part of a cache.
type recorder struct {
	policy.RiskForecaster
	unexplained
	origin  int64
	entries *[]entry
}

func (r *recorder) Decide(q policy.Query) policy.Verdict {
	risk, until := r.Risk(q.Now, q.IdleSince, q.Lead)
	if entries, n := *r.entries, len(*r.entries); n > 0 {
		// An answer that a return cut short must not reach into this absence.
		entries[n-1].until = min(entries[n-1].until, uint32(q.Now.Unix()-r.origin))
	}
	*r.entries = append(*r.entries, entry{uint32(until.Unix() - r.origin), float32(risk)})
	return policy.Verdict{Until: until}
}

// cachedPolicy decides for one machine from its part of a cache.
type cachedPolicy struct {
	unexplained
	origin int64
	// rest is the entries from the last query on.
	rest []entry
	cost float64
}

func (*cachedPolicy) Observe(timeline.Segment) {}

func (p *cachedPolicy) Decide(q policy.Query) policy.Verdict {
	// Looking no further keeps a long run of one verdict from being read again
	// in each absence that it spans.
	const horizon = 256
	now := uint32(q.Now.Unix() - p.origin)
	p.rest = p.rest[sort.Search(len(p.rest), func(i int) bool { return p.rest[i].until > now }):]
	if len(p.rest) == 0 {
		return policy.Verdict{}
	}
	lend := policy.Lends(p.rest[0].risk, p.cost, q.Lent)
	run := p.rest[:min(len(p.rest), horizon)]
	if change := slices.IndexFunc(run, func(e entry) bool { return policy.Lends(e.risk, p.cost, lend) != lend }); change > 0 {
		run = run[:change]
	}
	return policy.Verdict{Lend: lend, Until: time.Unix(p.origin+int64(run[len(run)-1].until), 0)}
}
