package agent

import (
	"errors"
	"fmt"

	"sublet/internal/agent/control"
)

// serve answers a command. What the command changed is stored before the
// answer goes out.
func (a *agent) serve(caller control.Caller, request control.Request) (control.Status, error) {
	var (
		status control.Status
		err    error
	)
	done := make(chan struct{})
	if !a.post(func() {
		defer close(done)
		err = a.handle(caller, request)
		status = a.statusFor(caller)
	}) {
		return status, control.ErrNoAgent
	}
	<-done
	if err == nil && (request.Verb == control.Flush || request.Override() != nil) {
		if err = a.writes.flush(); err != nil && request.Override() != nil {
			cause := ": " + err.Error()
			if !caller.Privileged {
				cause = ""
			}
			err = errors.New("that has taken effect, but cannot be stored, and would be forgotten in a restart" + cause)
		}
	}
	if !caller.Privileged {
		return public(status), err
	}
	if request.Verb == control.Diagnose && a.System {
		status.Checks = a.sensors.Checks()
	}
	return status, err
}

func (a *agent) handle(caller control.Caller, request control.Request) error {
	defer a.saveState()
	if override := request.Override(); override != nil {
		return a.addOverride(caller, override)
	}
	if request.Verb != control.Query && !caller.Privileged {
		return errors.New("only root may ask that of this agent")
	}
	switch request.Verb {
	case control.Query, control.Diagnose:
	case control.Flush:
		a.hub.reportSoon()
	case control.Forget:
		a.forget()
		a.inspectLease()
	case control.Relearn:
		a.relearn()
	case control.StandAside:
		if a.hasCommand() || a.Engine != nil || a.exiting {
			break
		}
		if a.System && !request.System {
			return errors.New("the system agent stands aside only for `sublet run --system`, which goes on serving the machine's users")
		}
		a.notifyf("Standing aside while a `sublet run` uses this state folder.")
		a.exiting, a.exitErr = true, ErrStoodAside
	default:
		return fmt.Errorf("the running agent does not know %q; restart it with this version of sublet", request.Verb)
	}
	return nil
}
