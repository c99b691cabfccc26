package agent

import (
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"sublet/internal/agent/control"
	"sublet/internal/model/lease"
	"sublet/internal/model/timeline"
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
		err = a.obey(caller, request)
		status = a.statusFor(caller)
	}) {
		return status, control.ErrNoAgent
	}
	<-done
	if err == nil && (request.Verb == control.Flush || request.Wish() != nil) {
		if err = a.scribe.flush(); err != nil && request.Wish() != nil {
			cause := ": " + err.Error()
			if !caller.InCharge {
				cause = ""
			}
			err = errors.New("that has taken effect, but cannot be stored, and would be forgotten in a restart" + cause)
		}
	}
	if !caller.InCharge {
		return public(status), err
	}
	if request.Verb == control.Examine && a.System {
		status.Checks = a.sensors.Checks()
	}
	return status, err
}

func (a *agent) obey(caller control.Caller, request control.Request) error {
	defer a.remember()
	if wish := request.Wish(); wish != nil {
		return a.grant(caller, wish)
	}
	if request.Verb != control.Look && !caller.InCharge {
		return errors.New("only root may ask that of this agent")
	}
	switch request.Verb {
	case control.Look, control.Examine:
	case control.Flush:
		a.hub.reportSoon()
	case control.Forget:
		a.forget()
		a.tendLoan()
	case control.Relearn:
		a.relearn()
	case control.StandAside:
		if len(a.Guest.Command) > 0 || a.Engine != nil || a.leaving {
			break
		}
		if a.System && !request.System {
			return errors.New("the system agent stands aside only for `sublet run --system`, which goes on serving the machine's users")
		}
		a.say("Standing aside while a `sublet run` uses this state folder.")
		a.leaving, a.outcome = true, ErrStoodAside
	default:
		return request.Unknown()
	}
	return nil
}

func (a *agent) status() control.Status { return a.statusFor(inCharge) }

func (a *agent) statusFor(caller control.Caller) control.Status {
	a.countLoan()
	explanation := a.explainTo(caller)
	status := control.Status{
		State:          a.state.Phase(),
		Reason:         explanation.Reason,
		Blocked:        explanation.Blocked,
		Leaving:        a.leaving,
		AgentRunning:   true,
		AgentPID:       os.Getpid(),
		Policy:         a.Policy.Name,
		GuestGPU:       a.tenant.gpu,
		LastInput:      shown(a.state.LastInput, a.rules.Zone),
		LastSensor:     a.watch.seen.Sensor,
		LastSeen:       shown(a.watch.seen.LastInput, a.rules.Zone),
		ExpectedReturn: shown(explanation.Return, a.rules.Zone),
		PausedUntil:    shown(a.state.Wishes.PausedUntil, a.rules.Zone),
		OwnPauseUntil:  shown(a.wishes[wisher(caller)].PausedUntil, a.rules.Zone),
		MaxPause:       timeline.Seconds(a.MaxPause),
		System:         a.System,
		Lead:           timeline.Seconds(a.rules.Lead),
		Lent:           timeline.Seconds(a.loan.harvest.Lent),
		Offered:        timeline.Seconds(a.loan.harvest.Offered),
		Returns:        a.memo.Returns,
		Predicted:      a.memo.Predicted,
		Warnings:       slices.Clone(a.news.warnings),
	}
	status.GuestMemory, status.GuestMemoryReason = a.memoryNow()
	if a.hub.link != nil {
		status.Hub, status.HubMachine = a.Hub.URL, a.hub.answer.Machine
	}
	if b := a.tenant.batch; b != nil {
		status.Engine = b.name
		if failure := b.State().Failure; failure != nil {
			status.EngineError = failure.Error()
			status.Reason = strings.TrimSuffix(status.Reason, ".") + "; but " + b.name + " has not agreed, and is asked again."
		}
	}
	if visitor := a.tenant.guest; visitor != nil {
		status.Guest, status.GuestRunning = visitor.Command(), visitor.Running()
	}
	switch {
	case status.State == lease.Unknown:
		status.Hint = "`sublet doctor` shows each sensor, and how to mend it."
	case !a.displaces():
		status.Hint = "There is no guest, so nothing runs: sublet only learns, and counts what it would have lent."
	case explanation.Skippable && (status.State == lease.Present || status.State == lease.Away):
		status.Hint = "To start now, type `sublet away` in another terminal, and leave the keyboard."
	}
	return status
}

// shown returns a time as a status gives it.
func shown(t time.Time, zone *time.Location) time.Time { return t.Truncate(time.Second).In(zone) }
