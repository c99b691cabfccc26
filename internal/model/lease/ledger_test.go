package lease

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"sublet/internal/model/policy"
	"sublet/internal/model/timeline"
)

// room drives the state machine for several users, as the agent does.
type room struct {
	rules  Rules
	state  State
	ledger Ledger
	now    time.Time
	typed  map[int]time.Time
}

func newRoom() *room {
	settings := policy.Defaults(time.UTC)
	settings.Name = "timeout"
	return &room{
		rules: Rules{Policy: settings.New(), Timeout: 10 * time.Minute, Lead: time.Minute, Zone: time.UTC},
		now:   time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC), typed: map[int]time.Time{},
	}
}

func (r *room) others(user int) (last time.Time) {
	for other, at := range r.typed {
		if other != user {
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

func (r *room) step(event Event) (actions []Action) {
	r.ledger, event = r.rules.Jointly(r.ledger, r.state, r.now, event, r.others)
	r.state, actions = r.rules.Step(r.state, r.now, event)
	return actions
}

// play lets time pass, and then has a user type, make a wish or do nothing.
func (r *room) play(wait time.Duration, user int, event Event) {
	r.now = r.now.Add(wait)
	switch e := event.(type) {
	case Input:
		r.typed[user], event = r.now, Input{At: r.now}
	case Wish:
		event = Said{user, e}
	}
	settle(event, r.step)
}

func drawMove(t *rapid.T, now time.Time) (time.Duration, Event) {
	wait := rapid.SampledFrom([]time.Duration{time.Second, 4 * time.Second, 2 * time.Minute, 11 * time.Minute}).Draw(t, "wait")
	at := now.Add(wait + time.Duration(rapid.IntRange(0, 30).Draw(t, "minutes"))*time.Minute)
	return wait, rapid.SampledFrom([]Event{
		Tick{}, Input{At: now.Add(wait)}, Leave{}, Leave{Until: at}, Back{At: at}, Pause{}, Pause{Until: at}, Resume{},
	}).Draw(t, "event")
}

func TestALedgerOfOneUserChangesNoLease(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newRoom()
		var alone State
		for range 40 {
			wait, event := drawMove(t, r.now)
			r.play(wait, InCharge, event)
			settle(event, func(e Event) (actions []Action) {
				alone, actions = r.rules.Step(alone, r.now, e)
				return actions
			})
			if alone.Phase() != r.state.Phase() || alone.Cause != r.state.Cause || !alone.Wake.Equal(r.state.Wake) {
				t.Fatalf("alone: %+v\nwith a ledger: %+v", alone, r.state)
			}
		}
	})
}

// TestNoUserCanLendAgainstAnother keeps its own account of one user, who never
// says "away", while two others do anything.
func TestNoUserCanLendAgainstAnother(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const watched = 1
		r := newRoom()
		var own Wishes
		for range 60 {
			wait, event := drawMove(t, r.now)
			user := rapid.IntRange(1, 3).Draw(t, "user")
			if _, leaving := event.(Leave); leaving && user == watched {
				continue
			}
			r.play(wait, user, event)
			if wish, said := event.(Wish); said && user == watched {
				own = wish.Grant(own, r.now)
			} else if _, input := event.(Input); input && user == watched {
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
	for user, want := range map[int]Phase{1: Lent, 2: Away} {
		r := newRoom()
		r.rules.MaxDisturbed = 1
		r.play(0, 1, Tick{})
		r.play(time.Hour, 1, Input{})
		r.play(time.Hour, user, Leave{})
		if r.play(leavingQuiet, user, Tick{}); r.state.Phase() != want {
			t.Errorf("after away by user %d: %v, want %v", user, r.state.Phase(), want)
		}
	}
}
