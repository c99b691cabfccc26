package lease

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"sublet/internal/model/policy"
	"sublet/internal/model/timeline"
	"sublet/internal/model/user"
)

// desk drives the state machine for several users, as the agent does.
type desk struct {
	rules     Rules
	state     State
	overrides UserOverrides
	now       time.Time
	typed     map[user.ID]time.Time
}

func newDesk() *desk {
	settings := policy.Defaults(time.UTC)
	settings.Name = "timeout"
	return &desk{
		rules: Rules{Policy: settings.New(), Timeout: 10 * time.Minute, Lead: time.Minute, Zone: time.UTC},
		now:   time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC), typed: map[user.ID]time.Time{},
	}
}

func (r *desk) others(id user.ID) (last time.Time) {
	for other, at := range r.typed {
		if other != id {
			last = timeline.Later(last, at)
		}
	}
	return last
}

// settle steps the machine, and answers at once whatever it asks for.
func settle(event Event, step func(Event) []Action) {
	for _, action := range step(event) {
		switch action {
		case Snapshot, Journal:
			settle(Prepared{}, step)
		case Restore:
			settle(Restored{}, step)
		}
	}
}

func (r *desk) step(event Event) (actions []Action) {
	r.overrides, event = r.rules.ApplyOverrides(r.overrides, r.state, r.now, event, r.others)
	r.state, actions = r.rules.Step(r.state, r.now, event)
	return actions
}

// play lets time pass, and then has a user type, make an override or do nothing.
func (r *desk) play(wait time.Duration, id user.ID, event Event) {
	r.now = r.now.Add(wait)
	switch e := event.(type) {
	case Input:
		r.typed[id], event = r.now, Input{At: r.now}
	case UserOverride:
		event = UserOverride{id, e.Override}
	}
	settle(event, r.step)
}

func drawMove(t *rapid.T, now time.Time) (time.Duration, Event) {
	wait := rapid.SampledFrom([]time.Duration{time.Second, 4 * time.Second, 2 * time.Minute, 11 * time.Minute}).Draw(t, "wait")
	at := now.Add(wait + time.Duration(rapid.IntRange(0, 30).Draw(t, "minutes"))*time.Minute)
	return wait, rapid.SampledFrom([]Event{
		Tick{}, Input{At: now.Add(wait)}, said(Leave{}), said(Leave{Until: at}), said(Back{At: at}), said(Pause{}), said(Pause{Until: at}), said(Resume{}),
	}).Draw(t, "event")
}

func TestTheOverridesOfOneUserChangeNoLease(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newDesk()
		var alone State
		for range 40 {
			wait, event := drawMove(t, r.now)
			r.play(wait, Privileged, event)
			settle(event, func(e Event) (actions []Action) {
				alone, actions = r.rules.Step(alone, r.now, e)
				return actions
			})
			if alone.Phase() != r.state.Phase() || alone.Cause != r.state.Cause || !alone.Wake.Equal(r.state.Wake) {
				t.Fatalf("alone: %+v\nwith overrides by user: %+v", alone, r.state)
			}
		}
	})
}

// TestNoUserCanLendAgainstAnother keeps its own account of one user, who never
// says "away", while two others do anything.
func TestNoUserCanLendAgainstAnother(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const watched = "1"
		r := newDesk()
		var own Overrides
		for range 60 {
			wait, event := drawMove(t, r.now)
			id := rapid.SampledFrom([]user.ID{watched, "2", "3"}).Draw(t, "user")
			made, overriding := event.(UserOverride)
			if _, leaving := made.Override.(Leave); leaving && id == watched {
				continue
			}
			r.play(wait, id, event)
			if overriding && id == watched {
				own = made.Override.Update(own, r.now)
			} else if _, input := event.(Input); input && id == watched {
				own.BackAt = time.Time{}
			}
			own = own.At(r.now)
			expected := !own.BackAt.IsZero() && !r.now.Before(own.BackAt.Add(-r.rules.Lead))
			if r.state.stage == lent && (own.Paused || expected || r.now.Before(r.typed[watched].Add(r.rules.Timeout))) {
				t.Fatalf("lent at %v against %+v and input at %v", r.now, own, r.typed[watched])
			}
		}
	})
}

func TestOnlyTheDisturbedUserCanWaiveTheDaysLimit(t *testing.T) {
	for id, want := range map[user.ID]Phase{"1": Lent, "2": Away} {
		r := newDesk()
		r.rules.MaxDisturbed = 1
		r.play(0, "1", Tick{})
		r.play(time.Hour, "1", Input{})
		r.play(time.Hour, id, said(Leave{}))
		r.play(leavingQuiet, id, Tick{})
		if r.state.Phase() != want {
			t.Errorf("after away by user %s: %v, want %v", id, r.state.Phase(), want)
		}
	}
}
