package retire

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sublet/internal/engine"
)

// exitWait is how long a job that was sent away has to exit.
const exitWait = 15 * time.Second

// keepClosed withdraws the machine from its engine for good, and sends the jobs here
// away. One that is still there after that is thawed, since no lease will come to do so.
func (o *Outcome) keepClosed(ctx context.Context, e engine.Engine) error {
	err := e.Tell(ctx, engine.Offer{})
	var spared []string
	jobsHere := func() []engine.Job {
		local, _ := e.Scan()
		return slices.DeleteFunc(local.Jobs, func(job engine.Job) bool { return slices.Contains(spared, job.ID) })
	}
	// An engine may first ask a job to exit, and kill it only when it is evicted again.
	for round := range 2 {
		for _, job := range jobsHere() {
			switch failure := e.Evict(ctx, job); {
			case errors.Is(failure, engine.ErrSuspended):
				spared = append(spared, job.ID)
				continue
			case failure != nil:
				err = errors.Join(err, fmt.Errorf("job %s: %w", job.ID, failure))
			case round == 0:
				o.Undone = append(o.Undone, "Evicted job "+job.ID+".")
			}
			_, thawErr := thaw(job)
			err = errors.Join(err, thawErr)
		}
		if !engine.Agreed(err) {
			return fmt.Errorf("%w; the machine may be open, and its jobs run, so drain it by hand", err)
		}
		for deadline := time.Now().Add(exitWait); len(jobsHere()) > 0 && time.Now().Before(deadline); {
			time.Sleep(100 * time.Millisecond)
		}
	}
	// This also clears what an eviction has left with the engine.
	if err := e.Tell(ctx, engine.Offer{}); err != nil {
		return err
	}
	o.Undone = append(o.Undone, "The machine stays closed to its batch system. To open it, also while its owner is there, run `sublet retire`, or "+e.Traits().ToOpen+".")
	return nil
}
