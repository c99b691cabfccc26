package web

import (
	"net/http"
	"time"

	"sublet/internal/hubapi"
)

const deedsPerPage = 50

type auditPage struct {
	Deeds      []hubapi.Deed
	OnlyProbes bool
	Zone       *time.Location
	Pager      pager
}

func showAudit(v *visit) error {
	admin, err := v.hub.Admin(v.caller)
	if err != nil {
		return err
	}
	page := auditPage{OnlyProbes: v.r.Form.Get("probes") != ""}
	audit, err := admin.Audit(page.OnlyProbes)
	if err != nil {
		return err
	}
	if page.Deeds, page.Pager, err = paged(v, audit.Deeds, deedsPerPage); err != nil {
		return err
	}
	if page.Zone, err = v.hub.Zone(v.caller); err != nil {
		return err
	}
	return v.render(http.StatusOK, "audit", "Audit log", page)
}
