package web

import (
	"errors"
	"net/http"
	"net/url"
	"time"

	"sublet/internal/hub"
	"sublet/internal/hubapi"
)

const reservationsPerPage = 20

// notice says what became of a form. Its tone is a class of the style sheet.
type notice struct{ Tone, Text string }

// notices are looked up by a key in the address, so that a link cannot put words of
// its own on the page.
var notices = map[string]notice{
	"reserved":  {"good", "The machines are reserved for you."},
	"replaced":  {"good", "The lost machines have been replaced."},
	"cancelled": {"good", "The reservation is cancelled, and its machines are free for others."},
	"changed":   {"warn", "That offer no longer stands, so nothing was taken. This is how things are now."},
	"nothing":   {"warn", "You had been logged out, so nothing was done. Check this, and confirm it again."},
}

type reservationsPage struct {
	Admin bool
	// Single is set on the page of one reservation.
	Single       bool
	Notice       notice
	Zone         *time.Location
	Reservations []hubapi.Reservation
	Pager        pager
}

func showReservations(req *pageRequest) error {
	list, err := req.hub.Reservations(req.r.Context(), req.caller)
	if err != nil {
		return err
	}
	var page reservationsPage
	if page.Reservations, page.Pager, err = paged(req, list.Reservations, reservationsPerPage); err != nil {
		return err
	}
	return req.renderReservations("Reservations", page)
}

func showReservation(req *pageRequest) error {
	r, err := req.hub.Reservation(req.r.Context(), req.caller, req.r.PathValue("id"))
	if err != nil {
		return err
	}
	return req.renderReservations("Reservation "+r.ID, reservationsPage{Single: true, Reservations: []hubapi.Reservation{r}})
}

func (req *pageRequest) renderReservations(title string, page reservationsPage) (err error) {
	page.Admin, page.Notice = req.caller.Role == hubapi.Admin, notices[req.r.Form.Get("done")]
	if page.Single && page.Notice.Tone == "good" {
		// The link may have been kept, and be older than the news.
		if state := page.Reservations[0].State; state == hubapi.Broken || state == hubapi.Cancelled {
			page.Notice = notice{}
		}
	}
	if page.Zone, err = req.hub.Zone(req.caller); err != nil {
		return err
	}
	return req.render(http.StatusOK, "reservations", title, page)
}

// cancel, like replace, answers a double click as a success.
func cancel(req *pageRequest) error {
	if err := req.hub.Cancel(req.caller, req.r.PathValue("id")); err != nil && !errors.Is(err, hub.ErrCancelled) {
		return err
	}
	return req.redirect("/reservations", url.Values{"done": {"cancelled"}})
}

func replace(req *pageRequest) error {
	f, id, done := fields{Values: req.r.PostForm}, req.r.PathValue("id"), "replaced"
	terms := hubapi.Terms{Machines: f.Values["machine"], Private: f.whole("private", "the private desks"), MinChance: f.number("chance", "the chance", 1)}
	if f.err != nil {
		return f.err
	}
	switch _, err := req.hub.Replace(req.r.Context(), req.caller, id, terms); {
	case err == nil, errors.Is(err, hub.ErrNothingLost):
	case statusOf(err) == http.StatusConflict && len(f.Values) > 0:
		done = "changed"
	default:
		return err
	}
	return req.redirect("/reservations/"+id, url.Values{"done": {done}})
}
