// Package agent is the loop that joins the lease state machine to the sensors,
// the guest, the owner's memory and the history.
//
// One goroutine owns all state, and never waits for the disk: whatever is slow
// runs as a job, and hands its result back to the loop. So an input is never
// more than a moment from freezing the guest.
package agent

import (
	"context"
	"os"
	"sync"
	"time"

	"sublet/internal/agent/store"
	"sublet/internal/agent/uplink"
	"sublet/internal/host/guest"
	"sublet/internal/host/sensor"
	"sublet/internal/model/lease"
	"sublet/internal/model/policy"
	"sublet/internal/model/timeline"
)

// Options configure an agent.
type Options struct {
	StateDir string
	Presence []string
	// SeedFrom, if set, lists the log-in records that a new history may start from.
	SeedFrom []string
	MaxLoad  float64
	Policy   policy.Settings
	// Calendar, if set, returns what the calendars mark in a window.
	Calendar func(timeline.Span) (timeline.Calendar, error)
	// Lead is measured if it is zero.
	Lead         time.Duration
	MaxDisturbed int
	// Keep lists the trees whose cached files are restored. If it is empty,
	// that is the home folder.
	Keep []string
	// SnapshotBudget is chosen by Keep if it is zero.
	SnapshotBudget time.Duration
	// Rehearsal is for an owner who is only scripted. The real one's processes
	// stay out of the snapshot, and their battery does not forbid a lease.
	Rehearsal bool
	// Guest has no command for an agent that only learns.
	Guest       guest.Spec
	GuestMemory guest.Memory
	Lending
	Sharing
	Hub    uplink.Options
	Images Images
	// Signals are passed on to the guest, or end an agent that has none.
	Signals <-chan os.Signal
	// Notify is told of each change, in order. It may block.
	Notify func(Notice)

	// clock replaces the system's clocks, in tests that make them jump.
	clock func() clocks
}

// Notice is one line of news for the owner.
type Notice struct {
	At time.Time
	// Phase is empty for news that is not a change of state.
	Phase lease.Phase
	Text  string
	// Advice is set if the text suggests a command to type.
	Advice bool
}

type agent struct {
	Options
	rules lease.Rules
	state lease.State
	memo  store.Memo
	// wishes is what state.Wishes is the sum of.
	wishes lease.Ledger

	history *store.Store
	scribe  *scribe
	sensors *sensor.Set
	watch   watch
	diary   diary
	loan    loan
	brief   briefLeases
	greeter greeter
	tenant  tenant
	news    news
	hub     reporter
	images  loader
	// calendarDue is by the clock that runs in sleep.
	calendarDue time.Duration

	// jobs carries work to the loop, from any goroutine.
	jobs    chan func()
	working sync.WaitGroup
	// life ends when the loop does.
	life context.Context
	// leaving is set once the agent should exit as soon as it is settled, and
	// outcome is the error that it then returns.
	leaving bool
	outcome error
	// signalled is when it was first told to end, by the awake clock.
	signalled time.Duration
}

// Run is the agent. With a guest, it returns the guest's exit status once the
// guest has ended and the owner's memory is back. Without, it runs until a
// signal comes.
func Run(o Options) (status int, err error) {
	if err := o.checkFolders(); err != nil {
		return 0, err
	}
	unlock, err := takeFolder(o.StateDir, len(o.Guest.Command) > 0, o.System)
	if err != nil {
		return 0, err
	}
	defer unlock()

	life, end := context.WithCancel(context.Background())
	defer end()
	a := &agent{Options: o, jobs: make(chan func()), life: life}
	if a.clock == nil {
		a.clock = readClocks
	}
	if a.history, err = o.openHistory(a.clock().wall); err != nil {
		return 0, err
	}
	defer a.history.Close()
	if err := a.recall(); err != nil {
		return 0, err
	}
	if err := a.openHub(); err != nil {
		return 0, err
	}
	if err := a.openImages(); err != nil {
		return 0, err
	}
	defer a.images.close()
	if err := a.openTenant(); err != nil {
		return 0, err
	}
	defer a.tenant.close()
	if err := a.openSensors(); err != nil {
		return 0, err
	}
	defer a.sensors.Close()
	stopListening, err := a.listen()
	if err != nil {
		return 0, err
	}
	defer stopListening()

	defer a.news.open(o.Notify)()
	a.begin()
	a.loop()
	end()
	a.working.Wait()
	a.remember()
	if err := a.scribe.flush(); err != nil {
		a.say("The last of the history was not stored: %v", err)
	}
	a.closeHub()
	return a.tenant.status, a.outcome
}

// recall reads what earlier agents stored, and proves that this one can store.
func (a *agent) recall() (err error) {
	if a.memo, err = a.history.Memo(); err != nil {
		return err
	}
	if a.loan.harvest, err = a.history.Harvest(); err != nil {
		return err
	}
	now := a.clock().wall
	if a.Policy.Calendar, err = a.readCalendar(now, a.Policy.Zone); err != nil {
		return err
	}
	learned, err := a.learn(a.Policy, now)
	if err != nil {
		return err
	}
	a.rules = lease.Rules{Policy: learned, Timeout: a.Policy.Threshold(), MaxDisturbed: a.MaxDisturbed, Zone: a.Policy.Zone}
	a.rules.Lead = a.leadFor(0)
	a.state = lease.State{Disturbed: a.memo.Disturbed, LastDisturbed: a.memo.LastDisturbed}
	if err := a.recallWishes(now); err != nil {
		return err
	}
	a.scribe = &scribe{store: a.history}
	a.scribe.note(a.memo)
	return a.scribe.flush()
}

// learn returns a policy that has observed the stored history up to now.
func (a *agent) learn(settings policy.Settings, now time.Time) (policy.Policy, error) {
	past, err := a.history.History(now)
	if err != nil {
		return nil, err
	}
	learned := settings.New()
	for segment := range past.Segments(timeline.Span{End: now.Truncate(time.Second)}) {
		learned.Observe(segment)
	}
	return learned, nil
}
