package agent

import (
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

// diary is how far the agent has come with storing and learning its history.
type diary struct {
	// kind is that of the latest segment.
	kind timeline.Kind
	// flushDue is by the awake clock.
	flushDue time.Duration
	flushing bool
	// noted and wishes are what the scribe has.
	noted  store.Memo
	wishes lease.Ledger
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
		a.scribe.record(segment)
		if a.diary.backlog != nil {
			*a.diary.backlog = append(*a.diary.backlog, segment)
		}
		if segment.Kind != a.diary.kind {
			a.diary.kind, a.diary.flushDue = segment.Kind, 0
		}
	}
}

// remember hands the scribe whatever else is not stored yet.
func (a *agent) remember() {
	a.countLoan()
	if !maps.Equal(a.wishes, a.diary.wishes) {
		a.scribe.noteWishes(a.wishes)
		a.diary.wishes, a.diary.flushDue = a.wishes, 0
	}
	a.memo.Disturbed, a.memo.LastDisturbed = a.state.Disturbed, a.state.LastDisturbed
	if a.memo != a.diary.noted {
		a.scribe.note(a.memo)
		a.diary.noted, a.diary.flushDue = a.memo, 0
	}
}

func (a *agent) tendHistory() {
	a.remember()
	d := &a.diary
	if d.flushing || a.watch.clocks.awake < d.flushDue {
		return
	}
	d.flushing, d.flushDue = true, a.watch.clocks.awake+flushEvery
	a.background(func() func() {
		// A failure reaches the state machine as a condition.
		_ = a.scribe.flush()
		return func() { d.flushing = false }
	})
}

// forget drops all that the agent holds of a history that has been erased.
func (a *agent) forget() {
	a.memo.Returns, a.memo.Predicted, a.memo.UnusedReturns, a.memo.UnusedPredicted = 0, 0, 0, 0
	a.loan.harvest, a.loan.forgotten = store.Harvest{}, true
	a.state.Disturbed, a.state.LastDisturbed = 0, time.Time{}
	a.relearn()
}

// relearn replaces the policy by one that has read the history afresh, after
// an import, a change of calendar, or a clock that was set back.
func (a *agent) relearn() {
	settings, until, backlog := a.Policy, a.watch.recorder.Cursor(), new([]timeline.Segment)
	a.diary.backlog = backlog
	a.background(func() func() {
		var learned policy.Policy
		err := a.scribe.flush()
		if err == nil {
			learned, err = a.learn(settings, until)
		}
		return func() {
			if a.diary.backlog != backlog {
				return
			}
			a.diary.backlog = nil
			if err != nil {
				a.say("History was not read again, so predictions go on as before: %v", err)
				return
			}
			for _, segment := range *backlog {
				learned.Observe(segment)
			}
			a.rules.Policy = learned
			_ = policy.Hear(learned, nil, a.hub.headStart, a.now())
			a.hub.reportSoon()
			a.step(lease.Tick{})
		}
	})
}
