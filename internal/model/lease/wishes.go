package lease

import (
	"time"

	"sublet/internal/model/timeline"
)

const (
	// leavingQuiet is the stillness that shows that an owner who said "away"
	// has gone. Nothing is lent before it, so no input is ignored during a loan.
	leavingQuiet = 3 * time.Second
	// leavingLimit is how long they may go on typing before "away" is dropped.
	leavingLimit = 15 * time.Second
	// lateness is how long the machine waits for an owner who named a time.
	lateness = 15 * time.Minute
)

// Wishes are what the owner has said. They are stored, and outlive the agent.
// A zero time means that the wish was not made.
type Wishes struct {
	Paused bool
	// PausedUntil ends a timed pause.
	PausedUntil time.Time
	// LeftAt is when the owner said that they were leaving.
	LeftAt time.Time
	// OthersLeft is set in a sum of wishes if whoever is in charge has not said so. The
	// calendar is theirs, and nobody else's word lifts it.
	OthersLeft bool
	// BackAt is when they said that they would return, and BackSaidAt is when
	// they said so.
	BackAt, BackSaidAt time.Time
}

// Wish is an event that the owner asks for by name. It can also be granted
// while no agent runs.
type Wish interface {
	Event
	Grant(w Wishes, now time.Time) Wishes
}

func grant(wish Wish, s State, now time.Time) (State, []Action) {
	s.Wishes = wish.Grant(s.Wishes, now)
	return s, nil
}

// Pause stops lending until the given time, or until Resume if that is zero.
type Pause struct{ Until time.Time }

// Grant implements Wish.
func (e Pause) Grant(w Wishes, _ time.Time) Wishes {
	w.Paused, w.PausedUntil = true, e.Until
	return w
}

func (e Pause) apply(s State, _ Rules, now time.Time) (State, []Action) { return grant(e, s, now) }

// Resume withdraws every wish.
type Resume struct{}

// Grant implements Wish.
func (Resume) Grant(Wishes, time.Time) Wishes { return Wishes{} }

func (e Resume) apply(s State, _ Rules, now time.Time) (State, []Action) { return grant(e, s, now) }

// Back asks for the machine to be restored by the given time.
type Back struct{ At time.Time }

// Grant implements Wish.
func (e Back) Grant(w Wishes, now time.Time) Wishes {
	w.BackAt, w.BackSaidAt = e.At, now
	return w
}

func (e Back) apply(s State, _ Rules, now time.Time) (State, []Action) { return grant(e, s, now) }

// Leave lends without waiting for the threshold or the policy. With Until, it
// lends up to that return. Without, the policy takes over once it agrees.
type Leave struct{ Until time.Time }

// Grant implements Wish.
func (e Leave) Grant(w Wishes, now time.Time) Wishes {
	w.LeftAt, w.BackAt, w.BackSaidAt = now, e.Until, now
	return w
}

func (e Leave) apply(s State, _ Rules, now time.Time) (State, []Action) {
	return grant(e, s, s.saidAt(e, now))
}

// saidAt backdates an "away" during a lease: the owner is gone already, and there
// is nothing to wait for.
func (s State) saidAt(wish Wish, now time.Time) time.Time {
	if _, leaving := wish.(Leave); leaving && s.stage == lent {
		return now.Add(-leavingQuiet)
	}
	return now
}

// At returns the wishes that have not run out by now.
func (w Wishes) At(now time.Time) Wishes {
	if !w.PausedUntil.IsZero() && !now.Before(w.PausedUntil) {
		w.Paused, w.PausedUntil = false, time.Time{}
	}
	if !w.BackAt.IsZero() && !now.Before(w.BackAt.Add(lateness)) {
		w.LeftAt, w.BackAt = time.Time{}, time.Time{}
	}
	return w
}

// gone returns when an owner who said "away" is taken to have left.
func (s State) gone() time.Time {
	return timeline.Later(s.LastInput, s.Wishes.LeftAt).Add(leavingQuiet)
}

// wishesAfterInput drops the wishes that a new input has overtaken. The input
// that goes with saying them is forgiven.
func (s State) wishesAfterInput(at time.Time) Wishes {
	w := s.Wishes
	if !w.LeftAt.IsZero() {
		if s.stage != lent && at.Before(s.gone()) && at.Before(w.LeftAt.Add(leavingLimit)) {
			return w
		}
		w.LeftAt = time.Time{}
	}
	returning := s.stage == lent || !s.reclaimed.IsZero()
	if at.After(w.BackSaidAt) && (returning || !at.Before(w.BackAt)) {
		w.BackAt = time.Time{}
	}
	return w
}
