package probe

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"sublet/internal/format/report"
	"sublet/internal/host/hardware"
	"sublet/internal/study/netprobe"
)

const (
	// MaxLoadLength bounds a generator's life.
	MaxLoadLength = 24 * time.Hour
	// MaxTraffic bounds the datagrams a second of all senders together.
	MaxTraffic = 100_000
)

// Bursts describes one kind of generator process. Each does Size loops or sends
// Size datagrams, sleeps for Pause, and starts again.
type Bursts struct {
	// Sites has an entry for each process.
	Sites []Site
	Size  int
	Pause time.Duration
}

// Load is CPU load and network traffic for a limited time.
type Load struct {
	Compute, Send Bursts
	// To is the reflector that takes the traffic. The zero value stands for one
	// of the generator's own, on loopback.
	To     netip.AddrPort
	Length time.Duration
	// Seed draws each process's first pause, which keeps them out of step.
	Seed uint64
}

// Generator is a running Load.
type Generator struct {
	started          time.Time
	loops, datagrams atomic.Int64
	cancel           context.CancelCauseFunc
	ctx              context.Context
	running          sync.WaitGroup
}

var errLoadEnded = errors.New("the load has ended")

// Start returns once every process is at work. Three things stop each of them:
// the generator, its own clock, and the end of the process that started it.
func (l Load) Start(ctx context.Context) (*Generator, error) {
	g := &Generator{started: time.Now()}
	g.ctx, g.cancel = context.WithCancelCause(ctx)
	if err := l.start(g); err != nil {
		_ = g.Stop()
		return nil, err
	}
	// The workers end by their own clocks. This ends one that cannot run.
	overdue := time.AfterFunc(l.Length+time.Second, func() { g.cancel(errLoadEnded) })
	context.AfterFunc(g.ctx, func() { overdue.Stop() })
	return g, nil
}

func (l Load) start(g *Generator) (err error) {
	switch {
	case len(l.Send.Sites) == 0:
	case l.To.IsValid():
		// Only a reflector that answers gets traffic, so a mistyped address floods nobody.
		err = netprobe.Ping(g.ctx, l.To)
	default:
		l.To, err = netprobe.ServeOnLoopback(g.ctx)
	}
	if err != nil {
		return err
	}
	random := rand.New(rand.NewPCG(l.Seed, 0))
	tasks := func(b Bursts) *burstTask {
		return &burstTask{b.Size, b.Pause, time.Duration(random.Float64() * float64(min(b.Pause, l.Length/2))), l.Length, l.To}
	}
	ready := make(chan struct{}, len(l.Compute.Sites)+len(l.Send.Sites))
	for _, site := range l.Compute.Sites {
		if err := g.spawn(site, task{Compute: tasks(l.Compute)}, &g.loops, ready); err != nil {
			return err
		}
	}
	for _, site := range l.Send.Sites {
		if err := g.spawn(site, task{Send: tasks(l.Send)}, &g.datagrams, ready); err != nil {
			return err
		}
	}
	for range cap(ready) {
		select {
		case <-ready:
		case <-g.ctx.Done():
			return context.Cause(g.ctx)
		}
	}
	return nil
}

// spawn starts a worker, and adds what it does to total until it ends.
func (g *Generator) spawn(site Site, t task, total *atomic.Int64, ready chan<- struct{}) error {
	w, err := startWorker(g.ctx, "a generator process", site, t)
	if err != nil {
		return err
	}
	g.running.Go(func() {
		defer w.stop()
		_, err := w.receive()
		if err == nil {
			ready <- struct{}{}
			_, err = w.await(func(gain int64) { total.Add(gain) })
		}
		if err != nil {
			g.cancel(err)
		}
	})
	return nil
}

// Totals are what a generator has done since it was started.
type Totals struct {
	Seconds   float64 `json:"elapsed_s"`
	Loops     int64   `json:"loops"`
	Datagrams int64   `json:"datagrams"`
	Bytes     int64   `json:"sent_bytes"`
}

// String describes the totals of a generator that has stopped.
func (t Totals) String() string {
	return fmt.Sprintf("Stopped after %.1f s, with %s computed and %s sent.\n", t.Seconds, report.Count(int(t.Loops), "loop"), report.Bytes(t.Bytes))
}

// Totals returns the work so far.
func (g *Generator) Totals() Totals {
	datagrams := g.datagrams.Load()
	return Totals{time.Since(g.started).Seconds(), g.loops.Load(), datagrams, datagrams * netprobe.TrafficBytes}
}

// Wait returns when every process has ended, with the failure of any.
func (g *Generator) Wait() error {
	g.running.Wait()
	g.cancel(errLoadEnded)
	err := context.Cause(g.ctx)
	if errors.Is(err, errLoadEnded) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return nil
	}
	return err
}

// Stop ends the load early, and waits.
func (g *Generator) Stop() error {
	g.cancel(errLoadEnded)
	return g.Wait()
}

// burstTask makes a worker one process of the load generator.
type burstTask struct {
	Size                      int
	Pause, FirstPause, Length time.Duration
	To                        netip.AddrPort
}

func (t burstTask) compute(m *master) error {
	// The clock is read after this many loops, which take about 0.1 ms.
	const stepLoops = 100
	work := hardware.NewArithmetic()
	return t.repeat(m, func(most int) (int, error) {
		loops := min(most, stepLoops)
		work.Run(loops)
		return loops, nil
	})
}

func (t burstTask) sendTraffic(m *master) error {
	send, err := netprobe.NewSender(t.To)
	if err != nil {
		return err
	}
	return t.repeat(m, func(int) (int, error) { return 1, send() })
}

// repeat alternates bursts and pauses until the task's time is up. step does a
// short part of a burst, of at least 1 and at most the given size, and returns
// how much that was.
func (t burstTask) repeat(m *master, step func(most int) (int, error)) error {
	if err := m.send(status{}); err != nil {
		return err
	}
	var done int64
	end := time.Now().Add(min(t.Length, MaxLoadLength))
	time.Sleep(min(t.FirstPause, time.Until(end)))
	for left := t.Size; ; {
		did, err := step(left)
		if err != nil {
			return err
		}
		done, left = done+int64(did), left-did
		beforeLongPause := left == 0 && t.Pause >= progressEvery
		if beforeLongPause || m.due() {
			if err := m.send(status{Done: done}); err != nil {
				return err
			}
		}
		if left == 0 {
			left = t.Size
			time.Sleep(min(t.Pause, time.Until(end)))
		}
		if !time.Now().Before(end) {
			return m.send(status{Done: done, Result: &ProcessReport{}})
		}
	}
}
