package policy

import (
	"slices"
	"sort"
	"time"

	"sublet/internal/model/timeline"
)

// Tape holds the risks that were forecast in one replay of a trace. They do not
// depend on the cost, so a replay at another cost can read them back in place
// of forecasting again.
type Tape struct {
	trace timeline.Trace
	// origin is the second from which an entry counts.
	origin int64
	tracks [][]entry
}

// entry is a risk, and the second until which it stood.
type entry struct {
	until uint32
	risk  float32
}

// NewTape returns a blank tape, and the fleet whose replay fills it. That replay
// lends nothing, and must have the lowest threshold and the same lead as those
// that follow. The tape is nil for a policy that does not go by cost.
func (s Settings) NewTape(trace timeline.Trace) (*Tape, Fleet) {
	forecaster, begin := s.riskForecasters(trace)
	if forecaster == nil {
		return nil, Fleet{}
	}
	t := &Tape{trace, trace.Extent().Start.Unix(), make([][]entry, len(trace))}
	return t, Fleet{func(i int) Policy { return &recorder{forecaster(i), t.origin, &t.tracks[i]} }, begin}
}

// Fleet returns policies that decide as s.NewFleet's would.
func (t *Tape) Fleet(s Settings) Fleet {
	return Fleet{Policy: s.heedingEach(t.trace, func(i int) Policy { return &player{t.origin, t.tracks[i], s.Cost} })}
}

type recorder struct {
	riskForecaster
	origin int64
	track  *[]entry
}

func (r *recorder) Decide(q Query) Verdict {
	risk, until := r.Risk(q.Now, q.IdleSince, q.Lead)
	if track, n := *r.track, len(*r.track); n > 0 {
		// An answer that a return cut short must not reach into this absence.
		track[n-1].until = min(track[n-1].until, uint32(q.Now.Unix()-r.origin))
	}
	*r.track = append(*r.track, entry{uint32(until.Unix() - r.origin), float32(risk)})
	return Verdict{Until: until}
}

func (*recorder) Explain(Query) Explanation { return Explanation{} }

type player struct {
	origin int64
	// rest is the track from the last query on.
	rest []entry
	cost float64
}

func (*player) Observe(timeline.Segment) {}

func (p *player) Decide(q Query) Verdict {
	// Looking no further keeps a long run of one verdict from being read again
	// in each absence that it spans.
	const horizon = 256
	now := uint32(q.Now.Unix() - p.origin)
	p.rest = p.rest[sort.Search(len(p.rest), func(i int) bool { return p.rest[i].until > now }):]
	if len(p.rest) == 0 {
		return Verdict{}
	}
	lend := under(p.rest[0].risk, p.cost, q.Lent)
	run := p.rest[:min(len(p.rest), horizon)]
	if change := slices.IndexFunc(run, func(e entry) bool { return under(e.risk, p.cost, lend) != lend }); change > 0 {
		run = run[:change]
	}
	return Verdict{lend, time.Unix(p.origin+int64(run[len(run)-1].until), 0)}
}

func (*player) Explain(Query) Explanation { return Explanation{} }
