package lease

import (
	"time"

	"sublet/internal/model/timeline"
)

const (
	// leavingQuiet is the stillness that shows that an owner who said "away"
	// has gone. Nothing is lent before it, so no input is ignored during a lease.
	leavingQuiet = 3 * time.Second
	// leavingLimit is how long they may go on typing before "away" is dropped.
	leavingLimit = 15 * time.Second
	// lateness is how long the machine waits for an owner who named a time.
	lateness = 15 * time.Minute
)

// Overrides are what the owner has asked for with pause, back and away. They are
// stored, and outlive the agent. A zero time means that the override is not set.
type Overrides struct {
	Paused bool
	// PausedUntil ends a timed pause.
	PausedUntil time.Time
	// LeftAt is when the owner said that they were leaving.
	LeftAt time.Time
	// OthersLeft is set in combined overrides if only unprivileged users have said
	// "away". The calendar is the privileged user's, so it then still forbids lending.
	OthersLeft bool
	// BackAt is when they said that they would return, and BackSaidAt is when
	// they said so.
	BackAt, BackSaidAt time.Time
}

// Override is something that the owner asks for by name. As an event it is a
// UserOverride. It can also be stored while no agent runs.
type Override interface {
	// Update returns the overrides with this one made at the given time.
	Update(o Overrides, now time.Time) Overrides
}

// Pause stops lending until the given time, or until Resume if that is zero.
type Pause struct{ Until time.Time }

// Update implements Override.
func (e Pause) Update(o Overrides, _ time.Time) Overrides {
	o.Paused, o.PausedUntil = true, e.Until
	return o
}

// Resume withdraws every override.
type Resume struct{}

// Update implements Override.
func (Resume) Update(Overrides, time.Time) Overrides { return Overrides{} }

// Back asks for the machine to be restored by the given time.
type Back struct{ At time.Time }

// Update implements Override.
func (e Back) Update(o Overrides, now time.Time) Overrides {
	o.BackAt, o.BackSaidAt = e.At, now
	return o
}

// Leave lends without waiting for the threshold or the policy. With Until, it
// lends up to that return. Without, the policy takes over once it agrees.
type Leave struct{ Until time.Time }

// Update implements Override.
func (e Leave) Update(o Overrides, now time.Time) Overrides {
	o.LeftAt, o.BackAt, o.BackSaidAt = now, e.Until, now
	return o
}

// saidAt backdates an "away" during a lease: the owner is gone already, and there
// is nothing to wait for.
func (s State) saidAt(override Override, now time.Time) time.Time {
	if _, leaving := override.(Leave); leaving && s.stage == lent {
		return now.Add(-leavingQuiet)
	}
	return now
}

// At returns the overrides that have not run out by now.
func (o Overrides) At(now time.Time) Overrides {
	if !o.PausedUntil.IsZero() && !now.Before(o.PausedUntil) {
		o.Paused, o.PausedUntil = false, time.Time{}
	}
	if !o.BackAt.IsZero() && !now.Before(o.BackAt.Add(lateness)) {
		o.LeftAt, o.BackAt = time.Time{}, time.Time{}
	}
	return o
}

// gone returns when an owner who said "away" is taken to have left.
func (s State) gone() time.Time {
	return timeline.Later(s.LastInput, s.Overrides.LeftAt).Add(leavingQuiet)
}

// overridesAfterInput drops the overrides that a new input has overtaken. The
// input that goes with typing the command does not count.
func (s State) overridesAfterInput(at time.Time) Overrides {
	o := s.Overrides
	if !o.LeftAt.IsZero() {
		if s.stage != lent && at.Before(s.gone()) && at.Before(o.LeftAt.Add(leavingLimit)) {
			return o
		}
		o.LeftAt = time.Time{}
	}
	returning := s.stage == lent || !s.reclaimed.IsZero()
	if at.After(o.BackSaidAt) && (returning || !at.Before(o.BackAt)) {
		o.BackAt = time.Time{}
	}
	return o
}
