package guest

import (
	"fmt"
	"slices"
	"time"

	"sublet/internal/host/guest/oomd"
)

const (
	// stallAfter is the silence after which the agent is taken to hang. Go's
	// clock for it stands still while the machine sleeps.
	stallAfter = 4 * time.Second

	// The keeper looks at a guest soon after a start or a kill, often while it
	// runs, and seldom otherwise.
	firstLook = 50 * time.Millisecond
	quickLook = 200 * time.Millisecond
	slowLook  = time.Second
)

// watch is what the keeper remembers between its looks at the guest.
type watch struct {
	due, heard time.Time
	// roots are the keeper's children, as the agent last knew them.
	roots []int
	// measured brings the result of a look at memory, which is taken outside the
	// loop so that it never delays a freeze.
	measured  chan int64
	measuring bool
	// measureAfter keeps that look from taking more than a tenth of a core.
	measureBegan, measureAfter time.Time
	pressure                   oomd.Watch
}

func (w *watch) newRoots(roots []int) bool {
	news := w.hasNew(roots)
	w.roots = roots
	return news
}

func (w *watch) hasNew(roots []int) bool {
	return slices.ContainsFunc(roots, func(pid int) bool { return !slices.Contains(w.roots, pid) })
}

func (k *keeper) nextLook() time.Time {
	if at := k.job.killAt; !at.IsZero() && at.Before(k.watch.due) {
		return at
	}
	return k.watch.due
}

func (k *keeper) look() {
	j := &k.job
	j.reap()
	if k.met && k.agent == nil && !k.adoptable() {
		k.end()
	}
	pause := slowLook
	switch {
	case !j.killAt.IsZero() && !time.Now().Before(j.killAt):
		j.killAt = time.Now().Add(quickLook)
		j.kill()
	case j.frozen:
		if j.stirring() {
			_ = j.freeze()
		}
		j.idleSessions()
	case j.phase == phaseStarted:
		pause = quickLook
		k.lookAtRunning()
	case j.state().alive():
		pause = quickLook
		_, _ = j.tree.scan()
		j.continueEchoes()
	}
	k.watch.due = time.Now().Add(pause)
}

func (k *keeper) lookAtRunning() {
	j, w := &k.job, &k.watch
	if time.Since(w.heard) > stallAfter {
		_ = j.hold()
		k.tell(notice{Event: &Event{Kind: Stalled, Detail: fmt.Sprintf("sublet was silent for %v, so the keeper froze the guest", stallAfter)}})
		return
	}
	if oomd.NearSwapLimit(meminfo()) {
		k.holdOverMemory(OverMemoryError{})
		return
	}
	j.setPaused(w.pressure.MustPause())
	if j.paused {
		return
	}
	j.feed()
	pids, _ := j.tree.PIDs()
	j.idleSessions()
	j.continueEchoes()
	if w.hasNew(j.children()) {
		k.tell(notice{})
	}
	if !w.measuring && time.Now().After(w.measureAfter) && j.mayBeOver() {
		w.measuring, w.measureBegan = true, time.Now()
		go func(c cgroup) { w.measured <- needed(c, pids) }(j.cgroup)
	}
}

func (k *keeper) judgeMemory(used int64) {
	j, w := &k.job, &k.watch
	w.measuring = false
	w.measureAfter = time.Now().Add(min(9*time.Since(w.measureBegan), 5*slowLook))
	if j.phase != phaseStarted || j.frozen || used <= j.limit || !j.mayBeOver() {
		return
	}
	k.holdOverMemory(OverMemoryError{used, j.limit})
}

func (k *keeper) holdOverMemory(over OverMemoryError) {
	_ = k.job.hold()
	k.tell(notice{Event: &Event{Kind: OverMemory, Detail: over.Error()}})
}
