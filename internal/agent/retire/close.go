package retire

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sublet/internal/engine"
	"sublet/internal/host/clock"
	"sublet/internal/host/guest"
)

// evictTimeout is how long an evicted job has to exit.
const evictTimeout = 15 * time.Second

// keepClosed withdraws the machine from its engine permanently, and evicts the jobs here.
// One that is still there after that is thawed, since no lease will come to do so.
func (o *Outcome) keepClosed(ctx context.Context, e engine.Engine) error {
	err := e.Tell(ctx, engine.Offer{})
	var leaving []*guest.Tree
	local, _ := e.Scan()
	for _, job := range local.Jobs {
		// The tree is followed from before any of it exits, so that its orphans are known.
		tree, treeErr := guest.NewTree()
		if treeErr != nil {
			return treeErr
		}
		defer tree.Close()
		found := tree.Add(job.PIDs...)
		evicted := e.Evict(ctx, job)
		if errors.Is(evicted, engine.ErrSuspended) {
			continue
		}
		if failure := errors.Join(found, evicted, tree.Thaw()); failure != nil {
			err = errors.Join(err, fmt.Errorf("job %s: %w", job.ID, failure))
			continue
		}
		leaving, o.Undone = append(leaving, tree), append(o.Undone, "Evicted job "+job.ID+".")
	}
	if !engine.Agreed(err) {
		return fmt.Errorf("%w; the machine may be open, and its jobs run, so drain it by hand", err)
	}
	deadline := time.Now().Add(evictTimeout)
	for _, tree := range leaving {
		ended := clock.Poll(deadline, 100*time.Millisecond, func() bool {
			left, _ := tree.PIDs()
			return len(left) == 0
		})
		if !ended && e.Capabilities().OnlyAsks {
			_ = tree.Kill()
		}
	}
	// This also clears what an eviction has left with the engine.
	if err := e.Tell(ctx, engine.Offer{}); err != nil {
		return err
	}
	o.Undone = append(o.Undone, "The machine stays closed to its batch system. To open it, also while its owner is there, run `sublet retire` with this --state-dir, or "+e.Capabilities().ToOpen+".")
	return nil
}
