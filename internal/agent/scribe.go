package agent

import (
	"sync"

	"sublet/internal/agent/store"
	"sublet/internal/model/lease"
	"sublet/internal/model/timeline"
)

// scribe gathers what is to be stored, so that the loop never waits for the
// disk. What cannot be written is kept for the next try.
type scribe struct {
	store *store.Store
	// writing keeps batches in order.
	writing sync.Mutex

	mu      sync.Mutex
	pending store.Batch
	err     error
}

func (s *scribe) record(segment timeline.Segment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending.Add(store.Batch{Segments: []timeline.Segment{segment}})
}

func (s *scribe) count(loan store.Loan) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending.Add(store.Batch{Loans: []store.Loan{loan}})
}

func (s *scribe) note(memo store.Memo) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending.Memo = &memo
}

func (s *scribe) noteWishes(wishes lease.Ledger) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending.Wishes = wishes
}

// flush returns once everything given before the call is stored.
func (s *scribe) flush() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	batch := s.pending
	s.pending = store.Batch{}
	s.mu.Unlock()

	err := s.store.Write(batch)

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err = err; err != nil {
		batch.Add(s.pending)
		s.pending = batch
	}
	return err
}

// failure returns the error of the latest flush.
func (s *scribe) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}
