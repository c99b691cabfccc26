package eta

import (
	"cmp"
	"time"

	"sublet/internal/model/lease"
	"sublet/internal/model/policy"
	"sublet/internal/model/timeline"
)

// replay takes the lease's own state machine through the past, and then on into a future
// in which the owner stays away.
type replay struct {
	rules lease.Rules
	odds  policy.Odds
	state lease.State
	// leases are those that have ended. lentSince is zero unless another is under way.
	leases    timeline.Spans
	lentSince time.Time
}

func newReplay(o Owner) *replay {
	odds := o.Policy.New()
	return &replay{odds: odds, rules: lease.Rules{
		Policy: odds, Timeout: o.Policy.Threshold(), Lead: o.Lead, MaxDisturbed: o.MaxDisturbed, Zone: o.Policy.Zone,
	}}
}

// pass replays some history. A gap hides the last input, so it counts as one.
func (r *replay) pass(history timeline.Machine, limit timeline.Span) {
	for segment := range history.Segments(limit) {
		if segment.Kind == timeline.Absence {
			r.wait(segment.Span)
			continue
		}
		r.step(segment.Start, lease.Input{At: segment.Start})
		r.odds.Observe(segment)
		r.step(segment.End, lease.Input{At: segment.End})
	}
}

// resume puts what is known of the present in place of what the replay made of it.
func (r *replay) resume(o Owner, now time.Time) {
	r.state.LastInput = timeline.Earlier(cmp.Or(o.LastInput, r.state.LastInput, now), now)
	r.state.Overrides = o.Overrides
	r.step(now, lease.Tick{})
}

// wait passes an absence, and wakes the state machine whenever it asks.
func (r *replay) wait(rest timeline.Span) {
	for !rest.Empty() {
		until := timeline.Later(rest.Start, timeline.Sooner(r.state.Wake, rest.End))
		r.odds.Observe(timeline.Segment{Span: timeline.Span{Start: rest.Start, End: until}, Kind: timeline.Absence})
		r.step(until, lease.Tick{})
		rest.Start = until
	}
}

func (r *replay) step(now time.Time, event lease.Event) {
	var actions []lease.Action
	r.state, actions = r.rules.Step(r.state, now, event)
	for _, action := range actions {
		switch action {
		case lease.Snapshot, lease.Journal:
			r.step(now, lease.Prepared{})
		case lease.Lend:
			r.lentSince = now
		case lease.Reclaim:
			r.leases, r.lentSince = r.leasesUntil(now), time.Time{}
		case lease.Restore:
			r.step(now, lease.Restored{})
		}
	}
}

// leasesUntil returns all leases, as if any that is under way ended at the given time.
func (r *replay) leasesUntil(end time.Time) timeline.Spans {
	if r.lentSince.IsZero() || !r.lentSince.Before(end) {
		return r.leases
	}
	return append(r.leases, timeline.Span{Start: r.lentSince, End: end})
}

// returns gives each future the time at which the owner is next here, in order. They are
// evenly spaced quantiles of the policy's odds, unless the owner has named a time.
func (r *replay) returns(now time.Time) (returns [futures]time.Time) {
	var (
		query   = policy.Query{Now: now, IdleSince: r.state.LastInput, Lead: r.rules.Lead}
		said    = r.state.Overrides
		ahead   time.Duration
		staying = 1.0
	)
	for i := range returns {
		switch {
		case !said.LeftAt.IsZero() && !said.BackAt.IsZero():
			ahead = max(0, said.BackAt.Sub(now))
		case r.state.Cause == lease.ByPresence:
		default:
			for staying > 1-(float64(i)+0.5)/futures && ahead < longestAbsence {
				ahead += max(5*time.Minute, ahead/16)
				staying = r.odds.StaysAway(query, now.Add(ahead))
			}
		}
		returns[i] = now.Add(ahead)
	}
	return returns
}
