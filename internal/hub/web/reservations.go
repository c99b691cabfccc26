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

func showReservations(v *visit) error {
	list, err := v.hub.Reservations(v.r.Context(), v.caller)
	if err != nil {
		return err
	}
	var page reservationsPage
	if page.Reservations, page.Pager, err = paged(v, list.Reservations, reservationsPerPage); err != nil {
		return err
	}
	return v.renderReservations("Reservations", page)
}

func showReservation(v *visit) error {
	r, err := v.hub.Reservation(v.r.Context(), v.caller, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	return v.renderReservations("Reservation "+r.ID, reservationsPage{Single: true, Reservations: []hubapi.Reservation{r}})
}

func (v *visit) renderReservations(title string, page reservationsPage) (err error) {
	page.Admin, page.Notice = v.caller.Role == hubapi.Admin, notices[v.r.Form.Get("done")]
	if page.Single && page.Notice.Tone == "good" {
		// The link may have been kept, and be older than the news.
		if state := page.Reservations[0].State; state == hubapi.Broken || state == hubapi.Cancelled {
			page.Notice = notice{}
		}
	}
	if page.Zone, err = v.hub.Zone(v.caller); err != nil {
		return err
	}
	return v.render(http.StatusOK, "reservations", title, page)
}

// cancel, like replace, takes a second click for the success that the first one had.
func cancel(v *visit) error {
	if err := v.hub.Cancel(v.caller, v.r.PathValue("id")); err != nil && !errors.Is(err, hub.ErrCancelled) {
		return err
	}
	return v.redirect("/reservations", url.Values{"done": {"cancelled"}})
}

func replace(v *visit) error {
	f, id, done := fields{Values: v.r.PostForm}, v.r.PathValue("id"), "replaced"
	terms := hubapi.Terms{Machines: f.Values["machine"], Private: f.whole("private", "the private desks"), MinChance: f.number("chance", "the chance", 1)}
	if f.err != nil {
		return f.err
	}
	switch _, err := v.hub.Replace(v.r.Context(), v.caller, id, terms); {
	case err == nil, errors.Is(err, hub.ErrWhole):
	case statusOf(err) == http.StatusConflict && len(f.Values) > 0:
		done = "changed"
	default:
		return err
	}
	return v.redirect("/reservations/"+id, url.Values{"done": {done}})
}
