package guest

import (
	"context"
	"errors"
	"fmt"
	"time"
)

var errThawed = errors.New("the guest is running, so its memory was not released")

// Release gives the job's memory back: it pages out a frozen job once that has let go
// of its locks, and waits
// for a terminating one to be gone. It gives up when ctx ends or the job is
// thawed. The count holds with any error; a *KeptError says what had to stay.
func (j *Job) Release(ctx context.Context) (freedBytes int64, err error) {
	s := j.current()
	for ; s.Unlocking && ctx.Err() == nil; s = j.current() {
		time.Sleep(5 * time.Millisecond)
	}
	switch {
	case !s.alive():
		return 0, nil
	case s.Frozen:
		return s.Group.trim(j.PIDs, j.Owns, func() error {
			if j.Running() {
				return errThawed
			}
			return ctx.Err()
		})
	case s.Phase == phaseStarted:
		return 0, errThawed
	}
	before := s.Group.footprint(j.PIDs).resident
	for ; j.current() == s; time.Sleep(5 * time.Millisecond) {
		if err := ctx.Err(); err != nil {
			return 0, fmt.Errorf("wait for the guest to end: %w", err)
		}
	}
	if now := j.current(); now.alive() && now.Phase != phaseStarted {
		return j.Release(ctx)
	}
	return before, nil
}

// PageOut is Release for frozen processes that have no keeper. Each must still
// be owned when its turn comes, since its id may have been reused.
func PageOut(ctx context.Context, pids []int, owned func(pid int) bool) (freedBytes int64, err error) {
	return groupID("").trim(func() []int { return pids }, owned, ctx.Err)
}
