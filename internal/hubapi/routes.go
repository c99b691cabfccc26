package hubapi

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"sublet/internal/model/forecast/hazard"
)

// Enrol has the hub accept an agent's new secret.
func (c *Client) Enrol(ctx context.Context, enrolment Enrolment) error {
	_, err := Call[struct{}](ctx, c, http.MethodPost, "/enrol", enrolment)
	return err
}

// Report sends an agent's report.
func (c *Client) Report(ctx context.Context, report Report) (Answer, error) {
	return Call[Answer](ctx, c, http.MethodPost, "/report", report)
}

// HeadStart fetches the habits of the agent's room.
func (c *Client) HeadStart(ctx context.Context) (*hazard.HeadStart, error) {
	return Call[*hazard.HeadStart](ctx, c, http.MethodGet, "/head-start", nil)
}

// Forget erases the history of the agent's machine. Erased is as in a report.
func (c *Client) Forget(ctx context.Context, erased time.Time) error {
	_, err := Call[struct{}](ctx, c, http.MethodDelete, "/history?erased="+erased.UTC().Format(time.RFC3339Nano), nil)
	return err
}

// Reserve asks for a reservation.
func (c *Client) Reserve(ctx context.Context, request Request) (Reservation, error) {
	return Call[Reservation](ctx, c, http.MethodPost, "/reservations", request)
}

// Reservations lists the caller's reservations, or everyone's for an admin.
func (c *Client) Reservations(ctx context.Context) (Reservations, error) {
	return Call[Reservations](ctx, c, http.MethodGet, "/reservations", nil)
}

// Reservation fetches one reservation.
func (c *Client) Reservation(ctx context.Context, id string) (Reservation, error) {
	return Call[Reservation](ctx, c, http.MethodGet, "/reservations/"+url.PathEscape(id), nil)
}

// Replace accepts replacements for the machines that a reservation has lost.
func (c *Client) Replace(ctx context.Context, id string, terms Terms) (Reservation, error) {
	return Call[Reservation](ctx, c, http.MethodPost, "/reservations/"+url.PathEscape(id)+"/replace", terms)
}

// Cancel ends a reservation.
func (c *Client) Cancel(ctx context.Context, id string) error {
	_, err := Call[struct{}](ctx, c, http.MethodDelete, "/reservations/"+url.PathEscape(id), nil)
	return err
}

// AwaitOrder returns the machine's order once that has another ID, or else
// after the whole seconds of the wait, which is at most OrderWait.
func (c *Client) AwaitOrder(ctx context.Context, orderID string, wait time.Duration) (Order, error) {
	query := url.Values{"ticket": {orderID}, "wait_s": {strconv.Itoa(int(wait.Seconds()))}}
	return Call[Order](ctx, c, http.MethodGet, "/order?"+query.Encode(), nil)
}

// Images fetches the catalogue, and what is loaded where.
func (c *Client) Images(ctx context.Context) (ImageReport, error) {
	return Call[ImageReport](ctx, c, http.MethodGet, "/images", nil)
}

// Place asks where to run.
func (c *Client) Place(ctx context.Context, job Job) (Placement, error) {
	return Call[Placement](ctx, c, http.MethodPost, "/placements", job)
}

// Rooms fetches each room's totals.
func (c *Client) Rooms(ctx context.Context) ([]Room, error) {
	list, err := Call[Machines](ctx, c, http.MethodGet, "/machines?limit=1", nil)
	return list.Rooms, err
}
