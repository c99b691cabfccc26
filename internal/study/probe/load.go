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

	"sublet/internal/study/netprobe"
)

const (
	// MaxLoadLength bounds a generator's life.
	MaxLoadLength = 24 * time.Hour
	// MaxTraffic bounds the datagrams a second of all senders together.
	MaxTraffic = 100_000
	// TrafficBytes is the size of the paper's messages.
	TrafficBytes = 1000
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
	loops, datagrams atomic.Int64
	cancel           context.CancelCauseFunc
	ctx              context.Context
	running          sync.WaitGroup
}

var errLoadEnded = errors.New("the load has ended")

// Start returns once every process is at work. Three things stop each of them:
// the generator, its own clock, and the end of the process that started it.
func (l Load) Start(ctx context.Context) (*Generator, error) {
	g := new(Generator)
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
	if len(l.Send.Sites) > 0 {
		if l.To, err = trafficSink(g.ctx, l.To); err != nil {
			return err
		}
	}
	random := rand.New(rand.NewPCG(l.Seed, 0))
	orders := func(b Bursts) *burstOrder {
		return &burstOrder{b.Size, b.Pause, time.Duration(random.Float64() * float64(min(b.Pause, l.Length/2))), l.Length, l.To}
	}
	ready := make(chan struct{}, len(l.Compute.Sites)+len(l.Send.Sites))
	for _, site := range l.Compute.Sites {
		if err := g.employ(site, order{Compute: orders(l.Compute)}, &g.loops, ready); err != nil {
			return err
		}
	}
	for _, site := range l.Send.Sites {
		if err := g.employ(site, order{Send: orders(l.Send)}, &g.datagrams, ready); err != nil {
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

// trafficSink returns where the traffic goes. Only a reflector that answers gets
// any, so a mistyped address floods nobody.
func trafficSink(ctx context.Context, to netip.AddrPort) (netip.AddrPort, error) {
	if !to.IsValid() {
		return serveOnLoopback(ctx)
	}
	asking, answered := context.WithCancel(ctx)
	defer answered()
	probes, err := netprobe.Path{Route: []netip.AddrPort{to}, Count: 3, Every: time.Second, Timeout: 3 * time.Second, Watch: func(e netprobe.Event) {
		if e.Fate != netprobe.Lost {
			answered()
		}
	}}.Measure(asking)
	if profile := netprobe.NewProfile(probes); err == nil && profile.Received+len(profile.Late) == 0 {
		err = fmt.Errorf("no reflector answers at %s; start `sublet probe reflect` there", to)
	}
	return to, err
}

// serveOnLoopback runs a reflector until ctx is done.
func serveOnLoopback(ctx context.Context) (netip.AddrPort, error) {
	reflector, err := netprobe.NewReflector(netip.MustParseAddrPort("127.0.0.1:0"), netprobe.DefaultRate, nil)
	if err != nil {
		return netip.AddrPort{}, err
	}
	go func() { _ = reflector.Serve(ctx) }()
	return reflector.Address(), nil
}

// employ starts a worker, and adds what it does to total until it ends.
func (g *Generator) employ(site Site, o order, total *atomic.Int64, ready chan<- struct{}) error {
	w, err := startWorker(g.ctx, "a generator process", site, o)
	if err != nil {
		return err
	}
	g.running.Go(func() {
		defer w.stop()
		n, err := w.hear()
		if err == nil {
			ready <- struct{}{}
		}
		for err == nil && n.Result == nil {
			before := n.Done
			if n, err = w.hear(); err == nil {
				total.Add(n.Done - before)
			}
		}
		if err != nil {
			g.cancel(err)
		}
	})
	return nil
}

// Done returns the loops computed and the datagrams sent so far.
func (g *Generator) Done() (loops, datagrams int64) { return g.loops.Load(), g.datagrams.Load() }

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
