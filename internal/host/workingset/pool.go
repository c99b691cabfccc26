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
func (p *heartbeat) beat() bool {
	p.beats.Add(1)
	for p.paused != nil && p.paused.Load() && !p.stopped.Load() {
		time.Sleep(tick)
		p.beats.Add(1)
	}
	return !p.stopped.Load()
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
func (c *workerPool) run(ctx context.Context, next func() (job, bool)) {
	c.running, c.done, c.gone = map[*task]struct{}{}, make(chan *task), make(chan struct{})
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	defer c.stop()
	for ctx.Err() == nil {
		if c.hasRoom() {
			if j, ok := next(); ok {
				c.start(j)
				continue
			} else if len(c.running) == 0 {
				return
			}
		}
		select {
		case s := <-c.done:
			if _, wanted := c.running[s]; wanted {
				delete(c.running, s)
				s.commit()
			}
		case <-ticker.C:
			c.watch()
		case <-ctx.Done():
		}
	}
}

func (c *workerPool) hasRoom() bool {
	busy := 0
	for s := range c.running {
		if !s.mount.remote || s.silence < slow {
			busy++
		}
	}
	return busy < c.width && len(c.running) < maxJobs && (busy == 0 || c.hold == nil || !c.hold())
}

func (c *workerPool) start(j job) {
	if c.stalls.has(j.mount) {
		j.drop(stalled)
		return
	}
	s := &task{job: j, heartbeat: heartbeat{paused: &c.paused}, ended: make(chan struct{})}
	c.running[s] = struct{}{}
	done, gone := c.done, c.gone
	go func() {
		s.commit = s.run(&s.heartbeat)
		close(s.ended)
		select {
		case done <- s:
		case <-gone:
		}
	}()
}

// watch gives up on jobs that have been silent for too long.
func (c *workerPool) watch() {
	for s := range c.running {
		s.silence += tick
		if beats := s.heartbeat.beats.Load(); beats != s.seen {
			s.seen, s.silence = beats, 0
		}
		if s.silence > c.timeouts.local || s.mount.remote && s.silence > c.timeouts.remote {
			delete(c.running, s)
			s.heartbeat.stopped.Store(true)
			c.stalls.add(s.mount, s.ended)
			s.drop(stalled)
		}
	}
	if c.onTick != nil {
		c.onTick()
	}
}

// stop stops the jobs that are still running.
func (c *workerPool) stop() {
	close(c.gone)
	for s := range c.running {
		s.heartbeat.stopped.Store(true)
	}
	waiting, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	for s := range c.running {
		select {
		case <-s.ended:
		case <-waiting.Done():
		}
		s.drop(outOfTime)
	}
}

// runAll runs a job for each number below n. Those that ctx leaves unstarted
// are dropped as out of time.
func (c *workerPool) runAll(ctx context.Context, n int, jobAt func(i int) job) {
	i := 0
	c.run(ctx, func() (job, bool) {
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
