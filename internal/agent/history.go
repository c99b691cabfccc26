package agent

import (
	"context"
	"maps"
	"sync"
	"time"

	"sublet/internal/agent/store"
	"sublet/internal/model/lease"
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

// writeBuffer gathers what is to be stored, so that the loop never waits for the
// disk. What cannot be written is kept for the next try.
type writeBuffer struct {
	store *store.Store
	// writing keeps batches in order.
	writing sync.Mutex

	mu      sync.Mutex
	pending store.Batch
	err     error
}

func (w *writeBuffer) add(batch store.Batch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pending.Add(batch)
}

// flush returns once everything given before the call is stored.
func (w *writeBuffer) flush() error {
	w.writing.Lock()
	defer w.writing.Unlock()
	w.mu.Lock()
	batch := w.pending
	w.pending = store.Batch{}
	w.mu.Unlock()

	err := w.store.Write(batch)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.err = err
	if err != nil {
		batch.Add(w.pending)
		w.pending = batch
	}
	return err
}

// failure returns the error of the latest flush.
func (w *writeBuffer) failure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}
