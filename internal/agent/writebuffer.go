package agent

import (
	"sync"

	"sublet/internal/agent/store"
)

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
