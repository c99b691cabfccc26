package agent

import (
	"errors"
	"time"

	"sublet/internal/agent/control"
	"sublet/internal/model/lease"
	"sublet/internal/model/user"
)

// maxOverrideUsers bounds how many users may have overrides.
const maxOverrideUsers = 1024

// ownUser is the agent's own user, to whom its notices go.
var ownUser = control.Caller{Privileged: true}

// overrideKey returns a caller's key in lease.UserOverrides.
func overrideKey(caller control.Caller) user.ID {
	if caller.Privileged {
		return lease.Privileged
	}
	return caller.User
}

// othersInput implements lease.OthersInput. Whoever runs an agent that is not
// the system's is its owner, and all input is theirs: they may have used sudo.
func (a *agent) othersInput(id user.ID) time.Time {
	switch reading := a.sensed.reading; {
	case id == lease.Privileged && !a.System:
		return time.Time{}
	case id == reading.User:
		return reading.OthersInput
	default:
		return reading.LastInput
	}
}

func (a *agent) loadOverrides(now time.Time) (err error) {
	if a.overrides, err = a.history.Overrides(); err != nil {
		return err
	}
	a.recording.overrides = a.overrides
	if a.MaxPause > 0 {
		a.overrides = a.overrides.Capped(now.Add(a.MaxPause))
	}
	a.state.Overrides = a.overrides.Combined()
	return nil
}

func (a *agent) addOverride(caller control.Caller, override lease.Override) error {
	id := overrideKey(caller)
	if _, known := a.overrides[id]; !known && !caller.Privileged && len(a.overrides) >= maxOverrideUsers {
		return errors.New("the agent holds wishes for as many users as it can")
	}
	if pause, ok := override.(lease.Pause); ok && a.MaxPause > 0 {
		if limit := a.now().Add(a.MaxPause); pause.Until.IsZero() || pause.Until.After(limit) {
			override = lease.Pause{Until: limit}
		}
	}
	a.step(lease.UserOverride{User: id, Override: override})
	return nil
}
