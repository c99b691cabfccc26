package slurm

import (
	"context"
	"errors"
	"log"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"sublet/internal/engine"
	"sublet/internal/host/clock"
)

var errStale = errors.New("this offer was sent before the node was last closed")

// Relay changes listed nodes for their agents, and closes those that fall silent.
type Relay struct {
	Registry Registry
	Tools    Tools
	// Silence is how long an agent may go unheard. A node is also given that long
	// when the relay starts, so that a restart suspends no job.
	Silence time.Duration
	Log     *log.Logger

	mutex sync.Mutex
	nodes map[string]*relayedNode
}

// relayedNode is the relay's state for one node.
type relayedNode struct {
	// Closings have a limit of their own, which other requests cannot use up.
	closings, others *rate.Limiter
	// busy is a lock on the fields below, whose wait a context can end.
	busy chan struct{}

	node *node
	// heard is when the agent last made an offer or withdrew one.
	heard time.Time
	// closedSent is the agent's clock in its last withdrawal, and closedHeard the relay's.
	closedSent, closedHeard time.Time
	// forced is when the node is next to be closed for silence.
	forced time.Time
	// logged is the latest outcome in the log.
	logged string
}

// nodeNamed returns a node's state, which is made on first use.
func (r *Relay) nodeNamed(name string) *relayedNode {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.nodes == nil {
		r.nodes = map[string]*relayedNode{}
	}
	if r.nodes[name] == nil {
		r.nodes[name] = &relayedNode{
			closings: rate.NewLimiter(1, 60), others: rate.NewLimiter(1, 60), busy: make(chan struct{}, 1),
			node: newNode(r.Tools, name, r.Registry.StateDir), heard: time.Now(),
		}
	}
	return r.nodes[name]
}

// with runs work when nothing else is being done to the node, unless that is over the limit.
func (l *relayedNode) with(ctx context.Context, limit *rate.Limiter, work func() error) error {
	if !limit.Allow() {
		return errTooOften
	}
	select {
	case l.busy <- struct{}{}:
		defer func() { <-l.busy }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// offer passes an agent's offer on to its node. It refuses to lend on a request that a
// withdrawal overtook, but only for a while, in case the agent's clock was set back.
func (r *Relay) offer(ctx context.Context, l *relayedNode, request offerRequest) error {
	offer, what := engine.Offer{Lent: request.Lent, Holds: request.Holds, HoldsUnknown: request.Holds == nil}, "lent"
	switch {
	case !request.Lent:
		l.closedSent, l.closedHeard, what = request.Sent, time.Now(), "closed"
	case request.Sent.Before(l.closedSent) && time.Since(l.closedHeard) < r.Silence:
		return errStale
	case !request.FreeUntil.IsZero():
		offer.FreeUntil = time.Now().Add(min(request.FreeUntil.Sub(request.Sent), noLimit))
	}
	l.heard, l.forced = time.Now(), time.Time{}
	// A node is not lent unless its agent's silence would close it again.
	if err := r.Registry.unmarkRetired(l.node.name); err != nil && offer.Lent {
		return err
	}
	return r.report(l, what, l.node.Tell(ctx, offer))
}

// report logs what happened to a node, unless that is what it last logged.
func (r *Relay) report(l *relayedNode, what string, err error) error {
	if !engine.Agreed(err) {
		what = "not " + what + ": " + err.Error()
	} else if err != nil {
		what += ", but " + err.Error()
	}
	if what != l.logged && !errors.Is(err, context.Canceled) {
		l.logged = what
		r.Log.Printf("%s: %s", l.node.name, what)
	}
	return err
}

// watch closes silent nodes until ctx ends.
func (r *Relay) watch(ctx context.Context) {
	var closing sync.WaitGroup
	defer closing.Wait()
	var listed []string
	for ; ctx.Err() == nil; _ = clock.Sleep(ctx, time.Second) {
		// If the list of nodes cannot be read, its last reading still stands.
		if nodes, err := r.Registry.Nodes(); err == nil {
			listed = nodes
		}
		for _, name := range listed {
			l := r.nodeNamed(name)
			select {
			case l.busy <- struct{}{}:
				closing.Go(func() {
					defer func() { <-l.busy }()
					r.closeIfSilent(ctx, l)
				})
			default:
			}
		}
	}
}

// closeIfSilent goes on closing a silent node now and then, which also releases
// the jobs that Slurm requeues when it finds the node dead.
func (r *Relay) closeIfSilent(ctx context.Context, l *relayedNode) {
	if time.Since(l.heard) < r.Silence || time.Now().Before(l.forced) || r.Registry.isRetired(l.node.name) {
		return
	}
	again := time.Minute
	if r.report(l, "closed for its agent's silence", l.node.Tell(ctx, engine.Offer{HoldsUnknown: true})) != nil {
		again = engine.RenewEvery
	}
	l.forced = time.Now().Add(again)
}
