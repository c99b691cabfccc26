package workingset

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A system call on a dead mount cannot be interrupted. So all I/O happens in
// jobs, each on a goroutine that can be left behind. A job shares nothing with
// its caller until it has ended, and one that was given up on is never heard.

const (
	// tick is how often a pool looks at its jobs.
	tick = 20 * time.Millisecond
	// slow is how long a job on a remote mount may be silent before another is
	// started in its place.
	slow = 100 * time.Millisecond
	// maxJobs bounds the threads that slow jobs can tie up.
	maxJobs = 32
	// grace is how long cancelled jobs get to end by themselves.
	grace = 50 * time.Millisecond
)

// mount is what a job waits on. When one job is given up on, later jobs on the
// same mount are not started.
type mount struct {
	point string
	// remote marks a mount served by a network or a program, which may never answer.
	remote bool
}

// job is some blocking work. Exactly one of its outcomes is called, on the
// pool's goroutine: the function that run returns, or drop.
type job struct {
	mount mount
	run   func(*heartbeat) (commit func())
	drop  func(why reason)
}

// heartbeat is how a job shows that it is alive, and learns that it should stop.
type heartbeat struct {
	beats   atomic.Int64
	stopped atomic.Bool
	// paused is the pool's, and may be nil.
	paused *atomic.Bool
}

// beat reports progress, and whether the job is still wanted. It waits while the
// pool is paused, which does not count as silence.
func (h *heartbeat) beat() bool {
	h.beats.Add(1)
	for h.paused != nil && h.paused.Load() && !h.stopped.Load() {
		time.Sleep(tick)
		h.beats.Add(1)
	}
	return !h.stopped.Load()
}

// stalls counts, for each mount, the jobs that were given up on and are still
// blocked. It keeps repeated calls from piling threads onto a dead mount.
type stalls struct {
	mu      sync.Mutex
	blocked map[string][]<-chan struct{}
}

func (s *stalls) add(m mount, ended <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.blocked == nil {
		s.blocked = map[string][]<-chan struct{}{}
	}
	s.blocked[m.point] = append(s.blocked[m.point], ended)
}

func (s *stalls) has(m mount) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.blocked[m.point]) > 0 {
		select {
		case <-s.blocked[m.point][0]:
			s.blocked[m.point] = s.blocked[m.point][1:]
		default:
			return true
		}
	}
	return false
}

// timeouts is how long a job may be silent before it is given up on.
type timeouts struct{ local, remote time.Duration }

// workerPool runs jobs, a few at a time.
type workerPool struct {
	// width is how many jobs run at once. onTick, which may be nil, can change it.
	width  int
	onTick func()
	// hold, which may be nil, makes the next job wait for those that are running.
	hold     func() bool
	timeouts timeouts
	stalls   *stalls
	// paused makes each job wait at its next beat.
	paused atomic.Bool

	running map[*task]struct{}
	done    chan *task
	// gone is closed when nobody reads done any more.
	gone chan struct{}
}

// task is a job under way.
type task struct {
	job
	heartbeat heartbeat
	commit    func()
	ended     chan struct{}
	// silence is counted in ticks rather than read off a clock, so that a
	// suspended machine or a stopped process does not look like a dead mount.
	silence time.Duration
	seen    int64
}

// run starts jobs in the order that next gives them, until it has none and
// none is running. When ctx ends, jobs under way are dropped as out of time.
func (pool *workerPool) run(ctx context.Context, next func() (job, bool)) {
	pool.running, pool.done, pool.gone = map[*task]struct{}{}, make(chan *task), make(chan struct{})
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	defer pool.stop()
	for ctx.Err() == nil {
		if pool.hasRoom() {
			if j, ok := next(); ok {
				pool.start(j)
				continue
			} else if len(pool.running) == 0 {
				return
			}
		}
		select {
		case t := <-pool.done:
			if _, wanted := pool.running[t]; wanted {
				delete(pool.running, t)
				t.commit()
			}
		case <-ticker.C:
			pool.watch()
		case <-ctx.Done():
		}
	}
}

func (pool *workerPool) hasRoom() bool {
	busy := 0
	for t := range pool.running {
		if !t.mount.remote || t.silence < slow {
			busy++
		}
	}
	return busy < pool.width && len(pool.running) < maxJobs && (busy == 0 || pool.hold == nil || !pool.hold())
}

func (pool *workerPool) start(j job) {
	if pool.stalls.has(j.mount) {
		j.drop(stalled)
		return
	}
	t := &task{job: j, heartbeat: heartbeat{paused: &pool.paused}, ended: make(chan struct{})}
	pool.running[t] = struct{}{}
	done, gone := pool.done, pool.gone
	go func() {
		t.commit = t.run(&t.heartbeat)
		close(t.ended)
		select {
		case done <- t:
		case <-gone:
		}
	}()
}

// watch gives up on jobs that have been silent for too long.
func (pool *workerPool) watch() {
	for t := range pool.running {
		t.silence += tick
		if beats := t.heartbeat.beats.Load(); beats != t.seen {
			t.seen, t.silence = beats, 0
		}
		if t.silence > pool.timeouts.local || t.mount.remote && t.silence > pool.timeouts.remote {
			delete(pool.running, t)
			t.heartbeat.stopped.Store(true)
			pool.stalls.add(t.mount, t.ended)
			t.drop(stalled)
		}
	}
	if pool.onTick != nil {
		pool.onTick()
	}
}

// stop stops the jobs that are still running.
func (pool *workerPool) stop() {
	close(pool.gone)
	for t := range pool.running {
		t.heartbeat.stopped.Store(true)
	}
	waiting, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	for t := range pool.running {
		select {
		case <-t.ended:
		case <-waiting.Done():
		}
		t.drop(outOfTime)
	}
}

// runAll runs a job for each number below n. Those that ctx leaves unstarted
// are dropped as out of time.
func (pool *workerPool) runAll(ctx context.Context, n int, jobAt func(i int) job) {
	i := 0
	pool.run(ctx, func() (job, bool) {
		if i == n {
			return job{}, false
		}
		i++
		return jobAt(i - 1), true
	})
	for ; i < n; i++ {
		jobAt(i).drop(outOfTime)
	}
}
