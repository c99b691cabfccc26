package web

import (
	"net/http"
	"time"

	"sublet/internal/hubapi"
)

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
