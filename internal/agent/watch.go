package agent

import (
	"cmp"
	"time"

	"sublet/internal/host/sensor"
	"sublet/internal/model/lease"
	"sublet/internal/model/timeline"
)

const (
	// clockSlack is how far two clocks may drift apart in one pulse before
	// that is taken for a step or a sleep.
	clockSlack = 2 * time.Second
	// stallLimit is how late the loop may run before it has not been watching.
	stallLimit = 5 * time.Second
	// staleSensors is how long the sensors need to catch up after a stall.
	staleSensors = 2 * time.Second
)

// clocks is one reading of the machine's clocks.
type clocks struct {
	// wall has no monotonic part.
	wall time.Time
	// up and awake are the time since boot, with and without sleep.
	up, awake time.Duration
}

// watch is what the agent last sensed.
type watch struct {
	clocks  clocks
	reading sensor.Reading
	// seen is the latest reading whose input was not merely assumed. Only that
	// goes into the history.
	seen     sensor.Reading
	recorder *timeline.Recorder
	// drowsyUntil holds off lending after a sleep, by the awake clock. Whoever
	// woke the machine is probably about to use it.
	drowsyUntil time.Duration
	// staleUntil is when the sensors will have caught up after a stall, by the same.
	staleUntil time.Duration
	// fault holds off lending until faultUntil, by the awake clock.
	fault      string
	faultUntil time.Duration
}

func (a *agent) startWatch() {
	a.watch = watch{clocks: a.clock(), reading: a.sensors.Read()}
	a.watch.recorder = timeline.NewRecorder(a.now(), a.rules.Quiet())
	if a.System {
		a.holdOff("sublet is starting, and waits for the desktops to report", rejoinTime)
	}
}

// sense reads the clocks and the sensors, and acts on what has changed.
func (a *agent) sense() {
	w := &a.watch
	before, reading := w.reading, a.sensors.Read()
	a.keepTime(a.clock())
	w.reading = reading
	if !reading.Assumed {
		w.seen = reading
	}
	a.record(w.recorder.Note(a.now(), w.seen.LastInput, before.Blind != "")...)
	switch {
	case reading.LastInput.After(before.LastInput):
		a.step(lease.Input{At: reading.LastInput})
	case reading.LastInput.Before(before.LastInput):
		a.step(lease.Backdate{At: reading.LastInput})
	case reading.User != before.User || !reading.OthersInput.Equal(before.OthersInput):
		// An input that was reported late may void somebody's "away".
		a.step(lease.Tick{})
	}
	a.reconsider()
}

// keepTime moves the agent on to a new reading of the clocks, and accounts for
// any time that it did not see pass.
func (a *agent) keepTime(now clocks) {
	w := &a.watch
	elapsed, awake := now.up-w.clocks.up, now.awake-w.clocks.awake
	stepped := now.wall.Sub(w.clocks.wall) - elapsed
	slept, stalled := elapsed-awake > clockSlack, awake > stallLimit
	if slept {
		w.drowsyUntil = now.awake + a.rules.Quiet()
	}
	if stalled {
		w.staleUntil = now.awake + staleSensors
	}
	if slept || stalled {
		// The lease ended when the agent last ran, not now.
		a.reconsider()
	}
	// By the clock as it was, this is the present moment.
	unstepped := w.clocks.wall.Add(elapsed)
	if stalled {
		a.record(w.recorder.Skip(unstepped))
	} else if slept {
		a.record(w.recorder.Note(unstepped, w.seen.LastInput, w.reading.Blind != "")...)
	}
	if stepped.Abs() <= clockSlack {
		w.clocks = now
		return
	}
	a.countLoan()
	w.clocks, a.loan.counted = now, now.wall
	if stepped > 0 {
		a.record(w.recorder.Skip(now.wall))
	} else {
		a.scribe.record(w.recorder.Rewind(now.wall))
		a.relearn()
	}
	a.step(lease.ClockSet{By: stepped})
}

// holdOff ends any lease, and makes none for a while. The reason is a clause.
func (a *agent) holdOff(reason string, wait time.Duration) {
	a.watch.fault, a.watch.faultUntil = reason, a.watch.clocks.awake+wait
}

// reconsider steps the state machine if its conditions have changed, or its
// time has come.
func (a *agent) reconsider() {
	w := &a.watch
	conditions := lease.Conditions{
		Blind:     cmp.Or(w.reading.Blind, a.greeterBlindness()),
		Sleeping:  w.reading.Sleeping || w.clocks.awake < w.drowsyUntil,
		OnBattery: w.reading.OnBattery && !a.Rehearsal,
		Busy:      w.reading.Busy,
		NoWork:    a.leaving || a.tenant.stopping || a.tenant.ended,
	}
	if w.clocks.awake < w.staleUntil {
		conditions.Blind = "sublet was held up, and is reading its sensors again"
	}
	if err := a.scribe.failure(); err != nil {
		conditions.Fault = "history cannot be stored: " + err.Error()
	} else if w.clocks.awake < w.faultUntil {
		conditions.Fault = w.fault
	}
	if conditions != a.state.Conditions {
		a.step(conditions)
	} else if wake := a.state.Wake; !wake.IsZero() && !a.now().Before(wake) {
		a.step(lease.Tick{})
	}
}
