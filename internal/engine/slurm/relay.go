package slurm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"sublet/internal/engine"
	"sublet/internal/host/clock"
	"sublet/internal/host/https"
	"sublet/internal/model/health"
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

const maxRequestBytes = 4096

// These are the relay's requests and its reply. No request names a node: the token does.
type (
	offerRequest struct {
		Lent bool `json:"lent"`
		// Sent is the agent's clock. It orders requests, and FreeUntil is measured from it.
		Sent      time.Time `json:"sent"`
		FreeUntil time.Time `json:"free_until,omitzero"`
		// Holds are left as they are if this is null or absent. Their times are the hub's.
		Holds []engine.Hold `json:"holds"`
	}
	evictRequest struct {
		Job string `json:"job"`
	}
	reply struct {
		Error string `json:"error,omitempty"`
		// HoldError is set if all of an offer was accepted but a hold.
		HoldError string         `json:"hold_error,omitempty"`
		Refused   []string       `json:"refused,omitempty"`
		Checks    []health.Check `json:"checks,omitempty"`
		engine.Retirement
	}
)

// refusal is an error with its HTTP status.
type refusal struct {
	error
	status int
}

var errTooOften = refusal{errors.New("too many requests for this node; the limit is one a second, after 60"), http.StatusTooManyRequests}

// Serve answers agents until ctx ends. It leaves the nodes as they are.
func (r *Relay) Serve(ctx context.Context, listener *https.Listener) error {
	routes := http.NewServeMux()
	routes.Handle("POST /v1/offer", r.route(r.serveOffer))
	routes.Handle("POST /v1/evict", r.route(r.serveEvict))
	routes.Handle("POST /v1/checks", r.route(serveChecks))
	routes.Handle("POST /v1/retire", r.route(r.serveRetire))
	return listener.Serve(ctx, routes, r.Log, r.watch)
}

// handler serves one route for a node, and fills in that route's part of the answer.
type handler func(request *http.Request, l *relayedNode, answer *reply) error

func (r *Relay) route(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		request.Body = http.MaxBytesReader(w, request.Body, maxRequestBytes)
		var answer reply
		l, err := r.authenticate(request)
		if err == nil {
			err = handle(request, l, &answer)
		}
		w.Header().Set("Content-Type", "application/json")
		if err != nil && engine.Agreed(err) {
			answer.HoldError, answer.Refused = err.Error(), engine.Refused(err)
		} else if err != nil {
			status := http.StatusBadGateway
			if refused, ok := errors.AsType[refusal](err); ok {
				status = refused.status
			} else if errors.Is(err, engine.ErrSuspended) {
				status = http.StatusLocked
			}
			answer.Error = err.Error()
			w.WriteHeader(status)
		}
		_ = json.NewEncoder(w).Encode(answer)
	}
}

// authenticate returns the node whose token the request has. Its error does not say
// which nodes are listed.
func (r *Relay) authenticate(request *http.Request) (*relayedNode, error) {
	name, err := r.Registry.identify(https.Token(request))
	if err != nil {
		if !errors.Is(err, errUnknownToken) {
			r.Log.Print(err)
		}
		return nil, refusal{errUnknownToken, http.StatusUnauthorized}
	}
	return r.nodeNamed(name), nil
}

func decode(request *http.Request, value any) error {
	err := json.NewDecoder(request.Body).Decode(value)
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return refusal{fmt.Errorf("the request is over %d bytes", maxRequestBytes), http.StatusRequestEntityTooLarge}
	}
	if err != nil {
		return refusal{fmt.Errorf("cannot read the request: %w", err), http.StatusBadRequest}
	}
	return nil
}

func (r *Relay) serveOffer(request *http.Request, l *relayedNode, _ *reply) error {
	var body offerRequest
	if err := decode(request, &body); err != nil {
		return err
	}
	if body.Sent.IsZero() {
		return refusal{errors.New(`the request lacks "sent"`), http.StatusBadRequest}
	}
	limit := l.closings
	if body.Lent {
		limit = l.others
	}
	return l.with(request.Context(), limit, func() error { return r.offer(request.Context(), l, body) })
}

func (r *Relay) serveEvict(request *http.Request, l *relayedNode, _ *reply) error {
	var body evictRequest
	if err := decode(request, &body); err != nil {
		return err
	}
	if !jobID.MatchString(body.Job) {
		return refusal{fmt.Errorf("%q is not a job's number", body.Job), http.StatusBadRequest}
	}
	return l.with(request.Context(), l.others, func() error {
		return r.report(l, "rid of job "+body.Job, l.node.Evict(request.Context(), engine.Job{ID: body.Job}))
	})
}

// serveChecks only reads, so it does not hold up a closing.
func serveChecks(request *http.Request, l *relayedNode, answer *reply) error {
	if !l.others.Allow() {
		return errTooOften
	}
	answer.Checks = l.node.Checks(request.Context())
	return nil
}

// serveRetire keeps the node's token, so that an agent can take it up again.
func (r *Relay) serveRetire(request *http.Request, l *relayedNode, answer *reply) error {
	return l.with(request.Context(), l.others, func() (err error) {
		if err := r.Registry.markRetired(l.node.name); err != nil {
			return err
		}
		answer.Retirement, err = l.node.Retire(request.Context())
		return r.report(l, "retired", err)
	})
}
