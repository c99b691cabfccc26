package agent

import (
	"time"

	"sublet/internal/model/lease"
)

// pulse is the longest that the loop sleeps. It paces the keeper's heartbeat,
// and bounds how late a sleep or a clock step is noticed.
const pulse = time.Second

// begin gives the state machine its first facts. Nothing is lent until it has
// them all.
func (a *agent) begin() {
	a.startWatch()
	a.state.Conditions.Fault = "sublet is starting"
	a.step(lease.Input{At: a.watch.reading.LastInput})
	a.greetGuest()
	a.openGreeter()
	if since := a.memo.LoanSince; !since.IsZero() {
		a.loan.used = true
		a.step(lease.Recovered{Since: since})
	}
	a.reconsider()
}

func (a *agent) loop() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for !a.leaving || !a.state.Settled() {
		var work func()
		select {
		case <-timer.C:
		case <-a.sensors.Changed():
		case work = <-a.jobs:
		case event := <-a.tenant.events():
			work = func() { a.onGuest(event) }
		case signal := <-a.Signals:
			work = func() { a.onSignal(signal) }
		}
		// The senses come first, so that no work acts on a stale absence.
		a.sense()
		if work != nil {
			work()
			a.reconsider()
		}
		a.tenant.beat()
		a.tend()
		a.announce()
		timer.Reset(a.untilWake())
	}
}

func (a *agent) untilWake() time.Duration {
	if a.state.Wake.IsZero() {
		return pulse
	}
	return min(pulse, a.state.Wake.Sub(a.clock().wall))
}

// now is the time at which the senses were last read.
func (a *agent) now() time.Time { return a.watch.clocks.wall }

// step gives the state machine an event, and does what it asks.
func (a *agent) step(event lease.Event) {
	var actions []lease.Action
	a.state, actions = a.rules.Step(a.state, a.now(), a.jointly(event))
	for _, action := range actions {
		switch action {
		case lease.Snapshot, lease.Journal:
			a.prepare(action == lease.Snapshot)
		case lease.Lend:
			a.lend()
		case lease.Reclaim:
			a.reclaim()
		case lease.Restore:
			// Until now the lease might have gone on.
			a.sensors.SetAlert(false)
			a.sensors.HoldSleep(false)
			// One that began when the engine ran out of work will answer for both.
			if a.loan.hurry == nil {
				a.restore()
			}
		case lease.CountPredicted, lease.CountDisturbed:
			a.countReturn(action == lease.CountPredicted)
		}
	}
	a.loan.follow(a.state)
}

// background runs work off the loop, and then the function it returns on it.
func (a *agent) background(work func() (then func())) {
	a.working.Go(func() { a.post(work()) })
}

// post runs work on the loop, unless that has ended.
func (a *agent) post(work func()) bool {
	select {
	case a.jobs <- work:
		return true
	case <-a.life.Done():
		return false
	}
}

// tend does the chores that have fallen due.
func (a *agent) tend() {
	a.tendImages()
	a.tendEngine()
	a.tendGreeter()
	a.tendLoan()
	a.tendCalendar()
	a.tendHistory()
	a.tendHub()
}
