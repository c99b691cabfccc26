package api

import (
	"context"
	"net/http"
	"time"

	"sublet/internal/hub"
	"sublet/internal/hubapi"
)

type imageName struct {
	Name string `path:"name"`
}

type orderQuery struct {
	OrderID string `query:"ticket" maxLength:"64" doc:"That of the order which the agent has."`
	Wait    int    `query:"wait_s" minimum:"0" maximum:"50" doc:"How long to wait for another ticket."`
}

// images adds the routes of the catalogue and of preloading.
func (r router) images() {
	add(r, route{"images", http.MethodGet, "/images", "List the images, what is loaded where, and the hit rate", hub.People, false},
		func(_ context.Context, caller hub.Caller, _ *none) (*body[hubapi.ImageReport], error) {
			return answer(r.hub.Images(caller))
		})
	add(r, route{"add-image", http.MethodPost, "/images", "Add an image, or replace the one with its name", admins, false},
		asAdmin(r.hub, func(admin *hub.Admin, in *body[hubapi.Image]) (*none, error) { return nil, admin.AddImage(in.Body) }))
	add(r, route{"remove-image", http.MethodDelete, "/images/{name}", "Remove an image, and have its copies erased", admins, false},
		asAdmin(r.hub, func(admin *hub.Admin, in *imageName) (*none, error) { return nil, admin.RemoveImage(in.Name) }))
	add(r, route{"order", http.MethodGet, "/order", "Wait to hear which image the token's machine should have", agents, false},
		func(ctx context.Context, caller hub.Caller, in *orderQuery) (*body[hubapi.Order], error) {
			return answer(r.hub.AwaitOrder(ctx, caller, in.OrderID, time.Duration(in.Wait)*time.Second))
		})
}
