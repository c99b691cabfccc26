package slurm

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"sublet/internal/host/clock"
)

const (
	// windowLength covers the scheduler's default batch_sched_delay of 3 s.
	windowLength = 6 * time.Second
	// windowEvery spaces the windows for a job that did not start in its last one.
	windowEvery = 10 * time.Minute
	// overdue is how long a job with no limit waits for those whose limit reaches past the
	// return.
	overdue = 24 * time.Hour
)

// window is the last short time in which jobs with no limit were let in, and for which
// jobs.
type window struct {
	at   time.Time
	jobs string
}

// admitUnlimited removes the expected return for a few seconds if a job with no
// time limit waits, since such a job fits before no reservation at all. The job
// itself is not changed, and is suspended like any other when the owner returns.
func (n *node) admitUnlimited(ctx context.Context, res *reservations, until time.Time, here []job) error {
	self, err := n.tools.describe(ctx, n.name)
	if err != nil || self["Partitions"] == "" || !hasRoom(self) {
		return err
	}
	pending, err := n.tools.queue(ctx, "--states=PENDING", "--partition="+self["Partitions"])
	if err != nil {
		return err
	}
	due := dueUnlimited(pending, time.Now(), until)
	jobs := fmt.Sprint(names(due), names(here))
	if len(due) == 0 || jobs == n.window.jobs && time.Since(n.window.at) < windowEvery {
		return nil
	}
	if err := res.setReturn(ctx, time.Time{}); err != nil {
		return err
	}
	for deadline := time.Now().Add(windowLength); time.Now().Before(deadline); {
		if err := clock.Sleep(ctx, time.Second); err != nil {
			return err
		}
		// A failed look only ends the window early; the return must go back either way.
		if now, err := n.tools.describe(ctx, n.name); err != nil || now["CPUAlloc"] != self["CPUAlloc"] {
			break
		}
	}
	n.window = window{time.Now(), jobs}
	return res.setReturn(ctx, until)
}

// dueUnlimited returns the waiting jobs with no limit. A window would also let in a job
// whose limit reaches past the return, so while one of those waits, only the overdue
// count.
func dueUnlimited(pending []job, now, until time.Time) []job {
	ready := slices.DeleteFunc(slices.Clone(pending), func(j job) bool {
		return j.held || j.reason == "BeginTime" || strings.HasPrefix(j.reason, "Dependency")
	})
	tooLong := slices.ContainsFunc(ready, func(j job) bool { return j.limit < noLimit && j.limit > until.Sub(now) })
	return slices.DeleteFunc(ready, func(j job) bool {
		return j.limit < noLimit || tooLong && now.Sub(j.submitted) < overdue
	})
}

// hasRoom is false for a node that is full, drained, down or under maintenance.
func hasRoom(self record) bool {
	for state := range strings.SplitSeq(self["State"], "+") {
		if !slices.Contains([]string{"IDLE", "MIXED", "RESERVED", "PLANNED", "COMPLETING", "DYNAMIC_NORM"}, state) {
			return false
		}
	}
	return true
}

func names(jobs []job) []string {
	var all []string
	for _, j := range jobs {
		all = append(all, j.name)
	}
	slices.Sort(all)
	return all
}
