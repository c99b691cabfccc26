package lease

import (
	"maps"
	"time"

	"sublet/internal/model/policy"
	"sublet/internal/model/timeline"
	"sublet/internal/model/user"
)

// Privileged is the key in UserOverrides that the agent's own user and root share.
const Privileged = user.Root

// UserOverrides holds each user's overrides, which the state machine obeys combined.
// It is never changed in place, and has no entry for a user who has none.
type UserOverrides map[user.ID]Overrides

// UserOverride is one user's override. Step takes it for the only user's, unless it
// has gone through Rules.ApplyOverrides.
type UserOverride struct {
	User     user.ID
	Override Override
}

func (e UserOverride) apply(s State, _ Rules, now time.Time) (State, []Action) {
	s.Overrides = e.Override.Update(s.Overrides, s.saidAt(e.Override, now))
	return s, nil
}

// withOverrides is an event, with the combined overrides that hold after it.
type withOverrides struct {
	Event
	combined Overrides
}

func (e withOverrides) apply(s State, r Rules, now time.Time) (State, []Action) {
	s, actions := e.Event.apply(s, r, now)
	s.Overrides = e.combined
	return s, actions
}

// OthersInput returns the last input that was not a user's own, or zero.
type OthersInput func(id user.ID) time.Time

// ApplyOverrides applies an event to each user's overrides, and returns the event
// that Step must get in its place. Only a user's own input counts as their return, or
// as part of their leaving. An "away" is void if anybody else has given input since
// the recruitment threshold before it.
func (r Rules) ApplyOverrides(byUser UserOverrides, s State, now time.Time, event Event, others OthersInput) (UserOverrides, Event) {
	next := UserOverrides{}
	for id, o := range byUser {
		if s.Overrides.LeftAt.IsZero() {
			// The policy has taken over.
			o.LeftAt = time.Time{}
		}
		own := s
		own.Overrides = o
		switch e := event.(type) {
		case Input:
			if e.At.After(s.LastInput) && e.At.After(others(id)) {
				own.Overrides = own.overridesAfterInput(e.At)
			}
		case ClockSet:
			own, _ = e.apply(own, r, now)
		}
		next[id] = own.Overrides
	}
	if made, ok := event.(UserOverride); ok {
		next = next.With(made, s.saidAt(made.Override, now))
	}
	for id, o := range next {
		if r.overrules(s, others(id), o.LeftAt) {
			o.LeftAt = time.Time{}
		}
		next[id] = o
	}
	next = next.At(now)
	return next, withOverrides{event, next.Combined()}
}

// overrules reports whether another's input voids an "away" said at some time.
// Nor may one user waive the day's limit of disturbed returns for another.
func (r Rules) overrules(s State, input, said time.Time) bool {
	return !input.IsZero() && input.Add(max(r.Timeout, r.Quiet())).After(said) ||
		r.dailyLimitReached(s, said) && !input.Before(s.LastDisturbed)
}

// With returns the overrides with one more made. Resume by the privileged user also
// ends everybody's pause.
func (byUser UserOverrides) With(made UserOverride, now time.Time) UserOverrides {
	next := UserOverrides{}
	for id, o := range byUser {
		if made == (UserOverride{Privileged, Resume{}}) {
			o.Paused, o.PausedUntil = false, time.Time{}
		}
		next[id] = o
	}
	next[made.User] = made.Override.Update(next[made.User], now)
	return next
}

// At returns the overrides that have not run out by now.
func (byUser UserOverrides) At(now time.Time) UserOverrides {
	next := UserOverrides{}
	for id, o := range byUser {
		if o = o.At(now); o.Paused || !o.LeftAt.IsZero() || !o.BackAt.IsZero() {
			next[id] = o
		}
	}
	return next
}

// Capped returns the overrides with no pause that ends after the limit.
func (byUser UserOverrides) Capped(limit time.Time) UserOverrides {
	next := maps.Clone(byUser)
	for id, o := range byUser {
		if o.Paused {
			o.PausedUntil = timeline.Sooner(o.PausedUntil, limit)
			next[id] = o
		}
	}
	return next
}

// Combined returns the longest pause, the earliest return and the latest leaving.
func (byUser UserOverrides) Combined() (combined Overrides) {
	endless := false
	for _, o := range byUser {
		if o.Paused {
			combined.Paused, combined.PausedUntil = true, timeline.Later(combined.PausedUntil, o.PausedUntil)
			endless = endless || o.PausedUntil.IsZero()
		}
		if !o.BackAt.IsZero() {
			combined.BackAt = timeline.Sooner(combined.BackAt, o.BackAt)
		}
		combined.LeftAt, combined.BackSaidAt = timeline.Later(combined.LeftAt, o.LeftAt), timeline.Later(combined.BackSaidAt, o.BackSaidAt)
	}
	combined.OthersLeft = !combined.LeftAt.IsZero() && byUser[Privileged].LeftAt.IsZero()
	if endless {
		combined.PausedUntil = time.Time{}
	}
	return combined
}

// ExplainTo is Explain for one of several users, given the last input that was
// not theirs.
func (r Rules) ExplainTo(byUser UserOverrides, id user.ID, others time.Time, s State, now time.Time) Explanation {
	e, own, combined := r.Explain(s, now), byUser[id], s.Overrides
	say := func(t time.Time) string { return timeline.SayTime(t, now, r.Zone) }
	theirs := !combined.BackAt.Equal(own.BackAt)
	expected := theirs && !now.Before(combined.BackAt.Add(-r.Lead))
	overruled := r.overrules(s, others, now)
	barred := id != Privileged && policy.Barred(r.Policy, r.query(s, now)).Contains(now)
	if overruled || expected || barred {
		e.Blocked, e.Skippable = true, false
	}
	var because string
	switch {
	case s.Cause == ByPause && (!own.Paused || !own.PausedUntil.Equal(combined.PausedUntil)):
		because = "another user paused lending until they resume"
		if !combined.PausedUntil.IsZero() {
			because = "another user paused lending until " + say(combined.PausedUntil)
		}
	case s.Cause == ByPresence && overruled && id == Privileged:
		// The administrator may well be the one at the keyboard.
		because = "the machine is in use"
	case s.Cause == ByPresence && now.Before(others.Add(r.Quiet())):
		because = "somebody else is here"
	case s.Cause == ByPresence && overruled:
		because = "you are here, and somebody else has been lately"
	case theirs && (s.Cause == ByPromisedReturn || s.Cause == NoCause && s.stage == lent):
		because = "another user will be back at " + say(combined.BackAt)
	case own.LeftAt.IsZero() && !combined.LeftAt.IsZero() && (s.Cause == ByLeaving || s.Cause == NoCause && s.stage == lent):
		because = "another user said that they were leaving"
	default:
		return e
	}
	e.Reason = r.opening(s) + because + "."
	return e
}
