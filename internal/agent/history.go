package agent

import (
	"context"
	"maps"
	"time"

	"sublet/internal/agent/store"
	"sublet/internal/model/lease"
	"sublet/internal/model/policy"
	"sublet/internal/model/timeline"
)

// flushEvery bounds how much of a running presence or absence a crash turns
// into a gap. A change between them is stored at once.
const flushEvery = 5 * time.Second

// recording is how far the agent has come with storing and learning its history.
type recording struct {
	// kind is that of the latest segment.
	kind timeline.Kind
	// flushing goes by the awake clock.
	flushing task
	// saved and overrides are what the write buffer has.
	saved     store.SavedState
	overrides lease.UserOverrides
	// backlog gathers the history that a policy being rebuilt will not find
	// in the store. It is nil unless one is.
	backlog *[]timeline.Segment
}

// record gives new history to the policy and the store.
func (a *agent) record(segments ...timeline.Segment) {
	for _, segment := range segments {
		if segment.Empty() {
			continue
		}
		a.rules.Policy.Observe(segment)
		a.writes.add(store.Batch{Segments: []timeline.Segment{segment}})
		if a.recording.backlog != nil {
			*a.recording.backlog = append(*a.recording.backlog, segment)
		}
		if segment.Kind != a.recording.kind {
			a.recording.kind, a.recording.flushing.due = segment.Kind, 0
		}
	}
}

// saveState hands the write buffer whatever else is not stored yet.
func (a *agent) saveState() {
	a.countLease()
	if !maps.Equal(a.overrides, a.recording.overrides) {
		a.writes.add(store.Batch{Overrides: a.overrides})
		a.recording.overrides, a.recording.flushing.due = a.overrides, 0
	}
	a.saved.Disturbed, a.saved.LastDisturbed = a.state.Disturbed, a.state.LastDisturbed
	if a.saved != a.recording.saved {
		a.writes.add(store.Batch{State: new(a.saved)})
		a.recording.saved, a.recording.flushing.due = a.saved, 0
	}
}

func (a *agent) flushHistory() {
	a.saveState()
	flushing := &a.recording.flushing
	if !flushing.ready(a.clocks.Awake) {
		return
	}
	flushing.due = a.clocks.Awake + flushEvery
	a.start(flushing, func(context.Context) func() {
		// A failure reaches the state machine as a condition.
		_ = a.writes.flush()
		return func() {}
	})
}

// forget drops all that the agent holds of a history that has been erased.
func (a *agent) forget() {
	a.saved.Returns, a.saved.Predicted, a.saved.UnusedReturns, a.saved.UnusedPredicted = 0, 0, 0, 0
	a.lease.harvest, a.lease.forgotten = store.Harvest{}, true
	a.state.Disturbed, a.state.LastDisturbed = 0, time.Time{}
	a.relearn()
}

// relearn replaces the policy by one that has read the history afresh, after
// an import, a change of calendar, or a clock that was set back.
func (a *agent) relearn() {
	settings, until, backlog := a.Policy, a.sensed.recorder.Cursor(), new([]timeline.Segment)
	a.recording.backlog = backlog
	a.background(func() func() {
		var learned policy.Policy
		err := a.writes.flush()
		if err == nil {
			learned, err = a.learn(settings, until)
		}
		return func() {
			if a.recording.backlog != backlog {
				return
			}
			a.recording.backlog = nil
			if err != nil {
				a.notifyf("History was not read again, so predictions go on as before: %v", err)
				return
			}
			for _, segment := range *backlog {
				learned.Observe(segment)
			}
			a.rules.Policy = learned
			_ = policy.ApplyAdvice(learned, nil, a.hub.headStart, a.now())
			a.hub.reportSoon()
			a.step(lease.Tick{})
		}
	})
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
