package slurm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"sublet/internal/engine"
	"sublet/internal/host/https"
	"sublet/internal/model/health"
)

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
