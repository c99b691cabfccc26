package lease

import (
	"maps"
	"time"

	"sublet/internal/model/policy"
	"sublet/internal/model/timeline"
)

// InCharge is the ledger's key for the agent's own user and root, who are one.
const InCharge = 0

// Ledger holds each user's wishes, of which the state machine obeys the sum. It
// is never changed in place, and has no entry for a user with no wish.
type Ledger map[int]Wishes

// Said is one user's wish. It takes effect through Rules.Jointly.
type Said struct {
	User int
	Wish Wish
}

func (Said) apply(s State, _ Rules, _ time.Time) (State, []Action) { return s, nil }

// joint is an event, with the sum of the wishes that it leaves.
type joint struct {
	Event
	sum Wishes
}

func (e joint) apply(s State, r Rules, now time.Time) (State, []Action) {
	s, actions := e.Event.apply(s, r, now)
	s.Wishes = e.sum
	return s, actions
}

// OthersInput returns the last input that was not a user's own, or zero.
type OthersInput func(user int) time.Time

// Jointly applies an event to each user's wishes, and returns the event that
// Step must get in its place. Only a user's own input fulfils their "back" or is
// forgiven by their "away". Anybody else's, since the recruitment threshold
// before it, voids an "away".
func (r Rules) Jointly(l Ledger, s State, now time.Time, event Event, others OthersInput) (Ledger, Event) {
	next := Ledger{}
	for user, w := range l {
		if s.Wishes.LeftAt.IsZero() {
			// The policy has taken over.
			w.LeftAt = time.Time{}
		}
		own := s
		own.Wishes = w
		switch e := event.(type) {
		case Input:
			if e.At.After(s.LastInput) && e.At.After(others(user)) {
				own.Wishes = own.wishesAfterInput(e.At)
			}
		case ClockSet:
			own, _ = e.apply(own, r, now)
		}
		next[user] = own.Wishes
	}
	if said, ok := event.(Said); ok {
		next = next.Grant(said, s.saidAt(said.Wish, now))
	}
	for user, w := range next {
		if r.overrules(s, others(user), w.LeftAt) {
			w.LeftAt = time.Time{}
		}
		next[user] = w
	}
	next = next.At(now)
	return next, joint{event, next.Sum()}
}

// overrules reports whether another's input voids an "away" said at some time.
// Nor may one user waive the day's limit of disturbed returns for another.
func (r Rules) overrules(s State, input, said time.Time) bool {
	return !input.IsZero() && input.Add(max(r.Timeout, r.Quiet())).After(said) ||
		r.contractSpent(s, said) && !input.Before(s.LastDisturbed)
}

// Grant returns the ledger with a wish made. Resume by whoever is in charge also
// ends everybody's pause.
func (l Ledger) Grant(said Said, now time.Time) Ledger {
	next := Ledger{}
	for user, w := range l {
		if said == (Said{InCharge, Resume{}}) {
			w.Paused, w.PausedUntil = false, time.Time{}
		}
		next[user] = w
	}
	next[said.User] = said.Wish.Grant(next[said.User], now)
	return next
}

// At returns the wishes that have not run out by now.
func (l Ledger) At(now time.Time) Ledger {
	next := Ledger{}
	for user, w := range l {
		if w = w.At(now); w.Paused || !w.LeftAt.IsZero() || !w.BackAt.IsZero() {
			next[user] = w
		}
	}
	return next
}

// Capped returns the ledger with no pause that ends after the limit.
func (l Ledger) Capped(limit time.Time) Ledger {
	next := maps.Clone(l)
	for user, w := range l {
		if w.Paused {
			w.PausedUntil = timeline.Sooner(w.PausedUntil, limit)
			next[user] = w
		}
	}
	return next
}

// Sum returns the longest pause, the earliest return and the latest leaving.
func (l Ledger) Sum() (sum Wishes) {
	endless := false
	for _, w := range l {
		if w.Paused {
			sum.Paused, sum.PausedUntil = true, timeline.Later(sum.PausedUntil, w.PausedUntil)
			endless = endless || w.PausedUntil.IsZero()
		}
		if !w.BackAt.IsZero() {
			sum.BackAt = timeline.Sooner(sum.BackAt, w.BackAt)
		}
		sum.LeftAt, sum.BackSaidAt = timeline.Later(sum.LeftAt, w.LeftAt), timeline.Later(sum.BackSaidAt, w.BackSaidAt)
	}
	sum.OthersLeft = !sum.LeftAt.IsZero() && l[InCharge].LeftAt.IsZero()
	if endless {
		sum.PausedUntil = time.Time{}
	}
	return sum
}

// ExplainTo is Explain for one of several users, given the last input that was
// not theirs.
func (r Rules) ExplainTo(l Ledger, user int, others time.Time, s State, now time.Time) Explanation {
	e, own, sum := r.Explain(s, now), l[user], s.Wishes
	say := func(t time.Time) string { return timeline.SayTime(t, now, r.Zone) }
	theirs := !sum.BackAt.Equal(own.BackAt)
	expected := theirs && !now.Before(sum.BackAt.Add(-r.Lead))
	overruled := r.overrules(s, others, now)
	barred := user != InCharge && policy.Barred(r.Policy, r.query(s, now)).Contains(now)
	if overruled || expected || barred {
		e.Blocked, e.Skippable = true, false
	}
	var because string
	switch {
	case s.Cause == ByPause && (!own.Paused || !own.PausedUntil.Equal(sum.PausedUntil)):
		if because = "another user paused lending until they resume"; !sum.PausedUntil.IsZero() {
			because = "another user paused lending until " + say(sum.PausedUntil)
		}
	case s.Cause == ByPresence && overruled && user == InCharge:
		// The administrator may well be the one at the keyboard.
		because = "the machine is in use"
	case s.Cause == ByPresence && now.Before(others.Add(r.Quiet())):
		because = "somebody else is here"
	case s.Cause == ByPresence && overruled:
		because = "you are here, and somebody else has been lately"
	case theirs && (s.Cause == ByPromisedReturn || s.Cause == NoCause && s.stage == lent):
		because = "another user will be back at " + say(sum.BackAt)
	case own.LeftAt.IsZero() && !sum.LeftAt.IsZero() && (s.Cause == ByLeaving || s.Cause == NoCause && s.stage == lent):
		because = "another user said that they were leaving"
	default:
		return e
	}
	e.Reason = r.opening(s) + because + "."
	return e
}
