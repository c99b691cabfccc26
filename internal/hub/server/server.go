// Package server puts a hub on the network: its API, its pages and its metrics.
package server

import (
	"context"
	"log/slog"
	"net/http"

	"sublet/internal/host/https"
	"sublet/internal/hub"
	"sublet/internal/hub/api"
	"sublet/internal/hub/web"
)

// Handler returns all that the hub serves. Secure says that browsers reach it over TLS.
func Handler(h *hub.Hub, secure bool) http.Handler {
	routes, counted := http.NewServeMux(), newMetrics(h)
	api.Register(routes, h)
	web.Register(routes, h, secure)
	routes.Handle("GET /metrics", counted)
	guarded := counted.timed(routes, api.Guard(h, routes))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		guarded.ServeHTTP(w, r)
	})
}

// Serve serves the hub and runs its background tasks until ctx ends. Then it lets the
// requests under way finish.
func Serve(ctx context.Context, l *https.Listener, h *hub.Hub) error {
	return l.Serve(ctx, Handler(h, l.Secure()), slog.NewLogLogger(h.Log().Handler(), slog.LevelWarn), h.Run)
}
