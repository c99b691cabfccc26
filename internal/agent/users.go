package agent

import (
	"errors"
	"time"

	"sublet/internal/agent/control"
	"sublet/internal/model/health"
	"sublet/internal/model/lease"
)

// maxWishers bounds the ledger.
const maxWishers = 1024

// inCharge is the agent's own user, to whom its notices go.
var inCharge = control.Caller{InCharge: true}

// wisher returns a caller's key in the ledger.
func wisher(caller control.Caller) int {
	if caller.InCharge {
		return lease.InCharge
	}
	return caller.User
}

// othersInput implements lease.OthersInput. Whoever runs an agent that is not
// the system's is its owner, and all input is theirs: they may have used sudo.
func (a *agent) othersInput(user int) time.Time {
	switch reading := a.watch.reading; {
	case user == lease.InCharge && !a.System:
		return time.Time{}
	case user == reading.User:
		return reading.OthersInput
	default:
		return reading.LastInput
	}
}

// jointly passes an event through the users' wishes, on its way to the state
// machine.
func (a *agent) jointly(event lease.Event) lease.Event {
	a.wishes, event = a.rules.Jointly(a.wishes, a.state, a.now(), event, a.othersInput)
	return event
}

func (a *agent) recallWishes(now time.Time) (err error) {
	if a.wishes, err = a.history.Wishes(); err != nil {
		return err
	}
	a.diary.wishes = a.wishes
	if a.MaxPause > 0 {
		a.wishes = a.wishes.Capped(now.Add(a.MaxPause))
	}
	a.state.Wishes = a.wishes.Sum()
	return nil
}

func (a *agent) grant(caller control.Caller, wish lease.Wish) error {
	user := wisher(caller)
	if _, known := a.wishes[user]; !known && !caller.InCharge && len(a.wishes) >= maxWishers {
		return errors.New("the agent holds wishes for as many users as it can")
	}
	if pause, ok := wish.(lease.Pause); ok && a.MaxPause > 0 {
		if limit := a.now().Add(a.MaxPause); pause.Until.IsZero() || pause.Until.After(limit) {
			wish = lease.Pause{Until: limit}
		}
	}
	a.step(lease.Said{User: user, Wish: wish})
	return nil
}

// withoutDetails drops the details of a fault, which can hold paths and names.
func withoutDetails(state lease.State) lease.State {
	if state.Conditions.Blind != "" {
		state.Conditions.Blind = "a sensor cannot be read, or a desktop has no `sublet session`"
	}
	if state.Conditions.Fault != "" {
		state.Conditions.Fault = "a loan cannot be made safely just now"
	}
	return state
}

func (a *agent) explainTo(caller control.Caller) lease.Explanation {
	state := a.state
	if !caller.InCharge {
		state = withoutDetails(state)
	}
	user := wisher(caller)
	return a.rules.ExplainTo(a.wishes, user, a.othersInput(user), state, a.now())
}

// public returns the part of a status that any user may see. It copies what is
// known to hold no path, so a new field stays private until it is added here.
func public(s control.Status) control.Status {
	const withheld = "Only the administrator can see the details."
	shown := control.Status{
		State: s.State, Reason: s.Reason, Hint: s.Hint, Blocked: s.Blocked, AgentRunning: s.AgentRunning, AgentPID: s.AgentPID,
		System: s.System, Policy: s.Policy, Engine: s.Engine, GuestRunning: s.GuestRunning, LastInput: s.LastInput,
		LastSensor: s.LastSensor, LastSeen: s.LastSeen, GuestMemory: s.GuestMemory,
		ExpectedReturn: s.ExpectedReturn, PausedUntil: s.PausedUntil, OwnPauseUntil: s.OwnPauseUntil, MaxPause: s.MaxPause,
		Lead: s.Lead, Lent: s.Lent, Offered: s.Offered, Returns: s.Returns, Predicted: s.Predicted,
		Hub: s.Hub, HubMachine: s.HubMachine,
	}
	if s.State == lease.Unknown {
		shown.Hint = withheld
	}
	if s.EngineError != "" {
		shown.EngineError = withheld
	}
	for _, warning := range s.Warnings {
		shown.Warnings = append(shown.Warnings, health.Warning{Code: warning.Code, Text: "There is a warning, " + warning.Code + ". " + withheld})
	}
	return shown
}
