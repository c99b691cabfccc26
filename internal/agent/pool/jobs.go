package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sublet/internal/engine"
	"sublet/internal/host/guest"
)

// lastWords is how long a job that was told to exit may run in order to do so.
const lastWords = 15 * time.Second

// job is one of the engine's jobs, and what has been done to it.
type job struct {
	engine.Job
	tree    *guest.Tree
	members []int
	// frozenAt is zero while it may run.
	frozenAt time.Time
	// letGoAt is when it was thawed to exit, or zero.
	letGoAt time.Time
	// evicted is set once the engine has been told to send it elsewhere.
	evicted bool
	// held is set if someone else, such as an administrator, had stopped it
	// during the lease. It is then not sublet's to thaw or to evict.
	held bool
}

// jobs are the engine's jobs on this machine.
type jobs struct {
	engine engine.Engine
	// gpus names the GPUs that some processes hold.
	gpus func(pids []int) string
	// open is set while they may run, and shutAt is when that last ended.
	open   atomic.Bool
	shutAt atomic.Pointer[time.Time]
	// seen is what the last sweep found, for callers who cannot wait for one.
	seen atomic.Pointer[sighting]

	mu    sync.Mutex
	byID  map[string]*job
	swept time.Time
}

type sighting struct {
	State
	// exiting counts the frozen jobs that do not linger.
	exiting int
	// members are the jobs' processes, and ours holds the daemons as well.
	members []int
	ours    map[int]bool
}

func newJobs(e engine.Engine) *jobs {
	j := &jobs{engine: e, gpus: guest.GPUsHeld, byID: map[string]*job{}}
	j.seen.Store(&sighting{})
	j.shut()
	return j
}

func (j *jobs) shut() {
	j.open.Store(false)
	j.shutAt.Store(new(time.Now()))
}

func (j *jobs) census() State { return j.seen.Load().State }

// sweep finds the jobs, and freezes or thaws each as it should be now.
func (j *jobs) sweep() {
	j.mu.Lock()
	defer j.mu.Unlock()
	began := time.Now()
	local, scanErr := j.engine.Scan()
	troubles := []error{scanErr}
	for _, found := range local.Jobs {
		troubles = append(troubles, j.track(found))
	}
	var (
		all  sync.WaitGroup
		open = j.open.Load()
		errs = make([]error, len(j.byID))
	)
	for i, one := range slices.Collect(maps.Values(j.byID)) {
		all.Go(func() { errs[i] = one.settle(open, j.engine.Traits().OnlyAsks, j.swept) })
	}
	all.Wait()
	j.swept = began
	j.publish(local, errors.Join(append(troubles, errs...)...))
}

// track starts to follow a job, or the new processes of one that is followed.
func (j *jobs) track(found engine.Job) error {
	known := cmp.Or(j.byID[found.ID], &job{})
	known.Job = found
	if !slices.ContainsFunc(found.PIDs, func(pid int) bool { return !slices.Contains(known.members, pid) }) {
		return nil
	}
	if known.tree == nil {
		known.tree, _ = guest.NewTree()
		j.byID[found.ID] = known
	}
	if err := known.tree.Add(found.PIDs...); err != nil {
		return fmt.Errorf("job %s: %w", found.ID, err)
	}
	return nil
}

func (one *job) settle(open, mayKill bool, lastSweep time.Time) (err error) {
	switch {
	case open && !one.frozenAt.IsZero():
		if one.frozenAt, one.letGoAt, one.evicted = (time.Time{}), (time.Time{}), false; !one.held {
			err = one.tree.Thaw()
		}
	case open:
		// After a stall, a job that is stopped may be the keeper's doing.
		one.held = one.tree.Stopped() && time.Since(lastSweep) < 3*time.Second
	case time.Since(one.letGoAt) <= lastWords:
	case one.evicted && mayKill:
		err = one.tree.Kill()
	default:
		// A job that is frozen already may have been continued by the engine.
		if err = one.tree.Freeze(); one.frozenAt.IsZero() {
			one.frozenAt = time.Now()
		}
	}
	one.members, _ = one.tree.PIDs()
	if err != nil {
		return fmt.Errorf("job %s: %w", one.ID, err)
	}
	return nil
}

// publish drops the jobs that have ended, and makes the rest known.
func (j *jobs) publish(local engine.Local, trouble error) {
	seen := &sighting{State: State{Trouble: trouble}, ours: map[int]bool{}}
	for id, one := range j.byID {
		switch {
		case len(one.members) == 0:
			one.tree.Close()
			delete(j.byID, id)
		case one.frozenAt.IsZero() && !one.held:
			seen.Running++
		case one.Lingers:
			seen.Frozen++
		default:
			seen.Frozen++
			seen.exiting++
		}
		seen.members = append(seen.members, one.members...)
	}
	for _, pid := range slices.Concat(seen.members, local.Daemons) {
		seen.ours[pid] = true
	}
	j.seen.Store(seen)
}

// due returns the frozen jobs that have waited long enough, or hold a GPU.
func (j *jobs) due(after time.Duration) (overdue []engine.Job) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, one := range j.byID {
		if one.held || one.frozenAt.IsZero() || time.Since(one.letGoAt) <= lastWords {
			continue
		}
		if time.Since(one.frozenAt) >= after || j.gpus(one.members) != "" {
			overdue = append(overdue, one.Job)
		}
	}
	return overdue
}

// letGo thaws the chosen jobs, once, so that they can exit.
func (j *jobs) letGo(chosen func(engine.Job) bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, one := range j.byID {
		if one.letGoAt.IsZero() && !one.frozenAt.IsZero() && chosen(one.Job) {
			one.letGoAt = time.Now()
			_ = one.tree.Thaw()
		}
	}
}

// sendOff thaws a job that has been evicted, so that it can exit. It does that once, and
// reports whether this was the time.
func (j *jobs) sendOff(id string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	one := j.byID[id]
	if one == nil || one.evicted {
		return false
	}
	if one.evicted = true; !one.frozenAt.IsZero() {
		one.letGoAt = time.Now()
		_ = one.tree.Thaw()
	}
	return true
}

func (j *jobs) forget() {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, one := range j.byID {
		one.tree.Close()
	}
	clear(j.byID)
}

// keepWatching sweeps as often as the risk asks. Just after a reclaim, a job
// that was already on its way may yet start.
func (p *Pool) keepWatching(ctx context.Context) {
	for {
		state, sinceShut := p.State(), time.Since(*p.jobs.shutAt.Load())
		wait := 5 * time.Second
		switch {
		case p.jobs.open.Load():
			wait = time.Second
		case sinceShut < 10*time.Second:
			wait = 100 * time.Millisecond
		case sinceShut < time.Minute || !state.Agreed || state.Frozen > 0:
			wait = time.Second
		}
		if !pause(ctx, p.rescan, wait) {
			return
		}
		p.jobs.sweep()
		if state.Agreed && state.Failure == nil && state.Frozen > 0 && len(p.jobs.due(p.EvictAfter)) > 0 {
			nudge(p.retell)
		}
	}
}

// Owns reports whether a process is the engine's or a job's.
func (p *Pool) Owns(pid int) bool {
	ours := p.jobs.seen.Load().ours
	return len(ours) > 0 && guest.Descends(pid, func(ancestor int) bool { return ours[ancestor] })
}

// Release pages the frozen jobs out. It gives up when ctx ends or they may run.
func (p *Pool) Release(ctx context.Context) (freedBytes int64, err error) {
	if p.Engine.Traits().EndsJobs {
		// Their memory comes back sooner by their exit than by any paging.
		for deadline := time.Now().Add(lastWords); p.jobs.seen.Load().exiting > 0 && time.Now().Before(deadline); {
			if !pause(ctx, nil, 50*time.Millisecond) {
				return 0, ctx.Err()
			}
		}
	}
	if p.jobs.open.Load() {
		return 0, nil
	}
	return guest.PageOut(ctx, p.jobs.seen.Load().members, p.Owns)
}
