package guest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sublet/internal/host/clock"
	"sublet/internal/host/guest/locks"
)

var errThawed = errors.New("the guest is running, so its memory was not released")

const (
	// unlockWait is how long after a reclaim the owner's memory waits for a job's locks.
	unlockWait  = time.Second
	releasePoll = 5 * time.Millisecond
)

// Release gives the job's memory back: it pages out a frozen job, and waits
// for a terminating one to be gone. It gives up when ctx ends or the job is
// thawed. The count holds with any error; a *KeptError says what had to stay.
//
// A job that is slow to let go of a lock is paged out as it runs, and once more, in
// the background, when it is frozen.
func (j *Job) Release(ctx context.Context) (freedBytes int64, err error) {
	unlocked := func() bool { return !j.current().Unlocking || !j.keeper().Linked() }
	var deadline time.Time
	if at := j.reclaimed.Load(); at != nil {
		deadline = at.Add(unlockWait)
	}
	if !clock.Poll(deadline, releasePoll, unlocked) {
		go func() {
			if clock.Poll(time.Now().Add(2*locks.Patience), quickPoll, unlocked) && j.keeper().Linked() {
				_, _ = j.release(context.WithoutCancel(ctx))
			}
		}()
	}
	return j.release(ctx)
}

func (j *Job) release(ctx context.Context) (freedBytes int64, err error) {
	s := j.current()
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
	for ; j.current() == s; time.Sleep(releasePoll) {
		if err := ctx.Err(); err != nil {
			return 0, fmt.Errorf("wait for the guest to end: %w", err)
		}
	}
	if now := j.current(); now.alive() && now.Phase != phaseStarted {
		return j.release(ctx)
	}
	return before, nil
}

// PageOut is Release for frozen processes that have no keeper. Each must still
// be owned when its turn comes, since its id may have been reused.
func PageOut(ctx context.Context, pids []int, owned func(pid int) bool) (freedBytes int64, err error) {
	return groupID("").trim(func() []int { return pids }, owned, ctx.Err)
}
