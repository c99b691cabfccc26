package api

import (
	"context"
	"net/http"
	"time"

	"sublet/internal/hub"
	"sublet/internal/hubapi"
	"sublet/internal/model/forecast/hazard"
)

var agents = []hubapi.Role{hubapi.Agent}

type forgetQuery struct {
	Erased time.Time `query:"erased" doc:"As in the agent's reports."`
}

// agents adds the routes that agents use.
func (r router) agents() {
	add(r, route{"enrol", http.MethodPost, "/enrol", "Give a machine its own token", []hubapi.Role{hubapi.Enrol}, true},
		func(_ context.Context, caller hub.Caller, in *body[hubapi.Enrolment]) (*none, error) {
			return nil, r.hub.Enrol(caller, in.Body)
		})
	add(r, route{"report", http.MethodPost, "/report", "Report on the token's machine", agents, true},
		func(_ context.Context, caller hub.Caller, in *body[hubapi.Report]) (*body[hubapi.Answer], error) {
			return answer(r.hub.Report(caller, in.Body))
		})
	add(r, route{"head-start", http.MethodGet, "/head-start", "Get the pooled habits of the machine's room", agents, false},
		func(_ context.Context, caller hub.Caller, _ *none) (*body[*hazard.HeadStart], error) {
			return answer(r.hub.HeadStart(caller))
		})
	add(r, route{"forget-own", http.MethodDelete, "/history", "Erase the history of the token's machine", agents, false},
		func(_ context.Context, caller hub.Caller, in *forgetQuery) (*none, error) {
			return nil, r.hub.ForgetOwn(caller, in.Erased)
		})
}
