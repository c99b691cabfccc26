package web

import (
	"net/http"
	"time"

	"sublet/internal/hubapi"
	"sublet/internal/model/lease"
)

const (
	attentionPerPage = 50
	// lentShown is how many lent machines are named at first.
	lentShown = 120
)

type fleetPage struct {
	hubapi.Fleet
	Admin, AllLent bool
	Setup          setup
	Zone           *time.Location
	// Seen counts the machines that the figures are of.
	Seen, OfferedNow int
	// LentNow counts all that are lent, and MoreLent those of them that are not named.
	LentNow, MoreLent int
	// PredictedShare is of all returns.
	PredictedShare float64
	// Columns are the states that some machine is in.
	Columns []hubapi.State
	Pager   pager
}

func showFleet(req *pageRequest) error {
	fleet, err := req.hub.Fleet(req.caller)
	if err != nil {
		return err
	}
	page := fleetPage{
		Fleet: fleet, Admin: req.caller.Role == hubapi.Admin, Setup: req.setup(), Seen: fleet.Machines - fleet.Hidden,
		LentNow: fleet.States[hubapi.State(lease.Lent)], OfferedNow: fleet.States[hubapi.Offered],
		PredictedShare: float64(fleet.Predicted) / float64(max(1, fleet.Returns)), AllLent: req.r.Form.Get("lent") == "all",
	}
	if page.Attention, page.Pager, err = paged(req, fleet.Attention, attentionPerPage); err != nil {
		return err
	}
	if page.Zone, err = req.hub.Zone(req.caller); err != nil {
		return err
	}
	if !page.AllLent {
		page.Lent = fleet.Lent[:min(lentShown, len(fleet.Lent))]
	}
	page.MoreLent = page.LentNow - len(page.Lent)
	for _, state := range hubapi.States {
		if fleet.States[state] > 0 {
			page.Columns = append(page.Columns, state)
		}
	}
	return req.render(http.StatusOK, "fleet", "The fleet", page)
}
