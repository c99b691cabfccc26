package api

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"sublet/internal/hub"
	"sublet/internal/hubapi"
)

var statuses = map[hub.Kind]int{
	hub.Unauthenticated: http.StatusUnauthorized,
	hub.Forbidden:       http.StatusForbidden,
	hub.NotFound:        http.StatusNotFound,
	hub.Conflict:        http.StatusConflict,
	hub.Invalid:         http.StatusUnprocessableEntity,
	hub.RateLimited:     http.StatusTooManyRequests,
}

// WithStatus turns the hub's refusal into one with an HTTP status, and returns any other
// error as it is.
func WithStatus(err error) error {
	if refusal, ok := errors.AsType[*hub.Refusal](err); ok {
		return &hubapi.Refusal{Status: statuses[refusal.Kind], Detail: refusal.Detail}
	}
	return err
}

// problem words an error as RFC 9457 does. The cause of the hub's own failure goes
// only to its log, since it can name paths.
func problem(h *hub.Hub, err error) huma.StatusError {
	if refusal, ok := errors.AsType[*hubapi.Refusal](WithStatus(err)); ok {
		return huma.NewError(refusal.Status, refusal.Detail)
	}
	if !errors.Is(err, context.Canceled) {
		h.Log().Error("cannot answer a request", "error", err)
	}
	return huma.NewError(http.StatusInternalServerError, "the hub has failed, and its log says why; nothing was changed")
}

// WriteError answers with an error, as a route would.
func WriteError(w http.ResponseWriter, h *hub.Hub, err error) {
	answer := problem(h, err)
	switch answer.GetStatus() {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(answer.GetStatus())
	_ = json.NewEncoder(w).Encode(answer)
}
