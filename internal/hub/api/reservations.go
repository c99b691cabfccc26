package api

import (
	"cmp"
	"context"
	"net/http"

	"sublet/internal/hub"
	"sublet/internal/hubapi"
)

type reservationID struct {
	ID string `path:"id"`
}

type acceptance struct {
	ID   string `path:"id"`
	Body *hubapi.Terms
}

type auditQuery struct {
	Probes bool `query:"probes" doc:"Only the probes."`
}

// created is a new reservation, or with the status 200 one that is only proposed.
type created struct {
	Status   int
	Location string `header:"Location"`
	Body     hubapi.Reservation
}

// reservations adds the routes that choose machines, and hold them.
func (r router) reservations() {
	add(r, route{"reserve", http.MethodPost, "/reservations", "Reserve machines: all of them, or none and 409", hub.People, false},
		func(ctx context.Context, caller hub.Caller, in *body[hubapi.Request]) (*created, error) {
			reservation, err := r.hub.Reserve(ctx, caller, in.Body)
			if in.Body.DryRun {
				return &created{Status: http.StatusOK, Body: reservation}, err
			}
			return &created{http.StatusCreated, "/api/v1/reservations/" + reservation.ID, reservation}, err
		})
	add(r, route{"place", http.MethodPost, "/placements", "Choose machines for a job or a batch, and reserve nothing", hub.People, false},
		func(ctx context.Context, caller hub.Caller, in *body[hubapi.Job]) (*body[hubapi.Placement], error) {
			return answer(r.hub.Place(ctx, caller, in.Body))
		})
	add(r, route{"reservations", http.MethodGet, "/reservations", "List your reservations, or as an admin everyone's", hub.People, false},
		func(ctx context.Context, caller hub.Caller, _ *none) (*body[hubapi.Reservations], error) {
			return answer(r.hub.Reservations(ctx, caller))
		})
	add(r, route{"reservation", http.MethodGet, "/reservations/{id}", "Get a reservation", hub.People, false},
		func(ctx context.Context, caller hub.Caller, in *reservationID) (*body[hubapi.Reservation], error) {
			return answer(r.hub.Reservation(ctx, caller, in.ID))
		})
	add(r, route{"replace", http.MethodPost, "/reservations/{id}/replace", "Take other machines in place of those lost", hub.People, false},
		func(ctx context.Context, caller hub.Caller, in *acceptance) (*body[hubapi.Reservation], error) {
			return answer(r.hub.Replace(ctx, caller, in.ID, *cmp.Or(in.Body, new(hubapi.Terms))))
		})
	add(r, route{"cancel", http.MethodDelete, "/reservations/{id}", "Cancel a reservation", hub.People, false},
		func(_ context.Context, caller hub.Caller, in *reservationID) (*none, error) {
			return nil, r.hub.Cancel(caller, in.ID)
		})
	add(r, route{"audit", http.MethodGet, "/audit", "List the latest 1,000 things done with reservations", admins, false},
		asAdmin(r.hub, func(admin *hub.Admin, in *auditQuery) (*body[hubapi.Audit], error) {
			return answer(admin.Audit(in.Probes))
		}))
}
