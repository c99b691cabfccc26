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

const copiesPerPage = 100

type imagesPage struct {
	hubapi.ImageReport
	Admin bool
	Setup setup
	// ReadyNow and LoadingNow count the free copies of all images.
	ReadyNow, LoadingNow int
	Pager                pager
}

func showImages(req *pageRequest) error {
	images, err := req.hub.Images(req.caller)
	if err != nil {
		return err
	}
	page := imagesPage{ImageReport: images, Admin: req.caller.Role == hubapi.Admin, Setup: req.setup()}
	if page.Copies, page.Pager, err = paged(req, images.Copies, copiesPerPage); err != nil {
		return err
	}
	for _, image := range images.Images {
		page.ReadyNow, page.LoadingNow = page.ReadyNow+image.Ready, page.LoadingNow+image.Loading
	}
	return req.render(http.StatusOK, "images", "Images", page)
}

const entriesPerPage = 50

type auditPage struct {
	Entries    []hubapi.AuditEntry
	OnlyProbes bool
	Zone       *time.Location
	Pager      pager
}

func showAudit(req *pageRequest) error {
	admin, err := req.hub.Admin(req.caller)
	if err != nil {
		return err
	}
	page := auditPage{OnlyProbes: req.r.Form.Get("probes") != ""}
	audit, err := admin.Audit(page.OnlyProbes)
	if err != nil {
		return err
	}
	if page.Entries, page.Pager, err = paged(req, audit.Entries, entriesPerPage); err != nil {
		return err
	}
	if page.Zone, err = req.hub.Zone(req.caller); err != nil {
		return err
	}
	return req.render(http.StatusOK, "audit", "Audit log", page)
}
