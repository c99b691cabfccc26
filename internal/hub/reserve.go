package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"sublet/internal/hub/store"
	"sublet/internal/hubapi"
	"sublet/internal/model/placement"
	"sublet/internal/model/timeline"
)

const (
	maxLength = 30 * timeline.Day
	maxAhead  = 366 * timeline.Day
	// lateStart is how far in the past a start may be, and still mean now.
	lateStart = 5 * time.Minute
)

// checkedRequest is a request that has passed check. Its count is set, and it has the first
// span that it asks for.
type checkedRequest struct {
	hubapi.Request
	span timeline.Span
}

func (s candidateSet) check(request hubapi.Request) (checkedRequest, error) {
	length, start := time.Duration(request.Duration), cmp.Or(request.Start, s.Now)
	unknown := slices.IndexFunc(request.Machines, func(name string) bool { return s.machines[name] == nil || s.hides(name) })
	var problem string
	switch named := len(request.Machines) + request.Private; {
	case request.Count < 1 && named == 0, request.Private < 0:
		problem = "ask for at least one machine"
	case named > 0 && request.Count != 0 && request.Count != named:
		problem = fmt.Sprintf("the count is %d, but %d machines are named", request.Count, named)
	case len(slices.Compact(slices.Sorted(slices.Values(request.Machines)))) < len(request.Machines):
		problem = "a machine is named twice"
	case length < time.Second || length > maxLength:
		problem = "a reservation lasts from a second to 30 days"
	case start.Before(s.Now.Add(-lateStart)):
		problem = fmt.Sprintf("the start, %s, has passed; it is now %s", sayTime(start, s.zone), sayTime(s.Now, s.zone))
	case start.After(s.Now.Add(maxAhead)):
		problem = fmt.Sprintf("a reservation starts within a year, and %s does not", sayTime(start, s.zone))
	case request.MinChance < 0 || request.MinChance > 1:
		problem = "a chance lies between 0 and 1"
	case request.Private > 0 && request.Earliest:
		problem = "private goes with a proposal's own start, and not with earliest"
	case unknown >= 0:
		// To a user, a private desk is no different from one that does not exist.
		problem = fmt.Sprintf("there is no machine %.80q that you can ask for by name", request.Machines[unknown])
	default:
		start, request.Count = timeline.Later(start, s.Now).Truncate(time.Second), cmp.Or(request.Count, named)
		return checkedRequest{request, timeline.Span{Start: start, End: start.Add(length)}}, nil
	}
	return checkedRequest{}, refuse(Invalid, "%s", problem)
}

// Reserve holds machines for the caller: all that were asked for, or none. The
// reservation is on the disk when it returns.
func (h *Hub) Reserve(ctx context.Context, caller Caller, request hubapi.Request) (hubapi.Reservation, error) {
	s, err := h.candidatesFor(ctx, caller, request.Needs)
	if err != nil {
		return hubapi.Reservation{}, err
	}
	o, err := s.check(request)
	if err == nil {
		// These refusals come first, because they tell nothing of any owner.
		err = cmp.Or(s.anonymized().shortage(o), h.checkLimit(caller, o.span, make([]string, min(o.Count, len(s.machines)))))
	}
	if err != nil {
		return hubapi.Reservation{}, err
	}
	if request.DryRun {
		return h.propose(ctx, s, o)
	}
	return h.take(ctx, s, o)
}

func (h *Hub) propose(ctx context.Context, s candidateSet, o checkedRequest) (hubapi.Reservation, error) {
	var choice placement.Choice
	preview := s.preview()
	err := h.searches.do(ctx, func() (err error) {
		choice, err = preview.choose(o)
		return err
	})
	if KindOf(err) == Conflict && len(o.Machines) == 0 && s.hasMoreThanPreview() {
		err = ErrNoPreview
	}
	if err == nil {
		err = h.checkLimit(s.caller, choice.Span, choice.Names())
	}
	if err != nil {
		return hubapi.Reservation{}, err
	}
	return h.showChosen(s.caller, s.draft(o, choice), choice), nil
}

func (h *Hub) take(ctx context.Context, s candidateSet, o checkedRequest) (hubapi.Reservation, error) {
	var (
		choice placement.Choice
		err    error
	)
	attempt := h.attempt(s, o.span, o.Count, len(o.Machines) < o.Count)
	if o.Earliest {
		// A search can take seconds, so it is done before other callers are locked out.
		if gone := h.searches.do(ctx, func() error { choice, err = attempt.allowed().choose(o); return nil }); gone != nil {
			return hubapi.Reservation{}, gone
		}
		o.span = cmp.Or(choice.Span, o.span)
	}
	h.booking.Lock()
	defer h.booking.Unlock()
	if err == nil {
		choice, err = attempt.allowed().choose(o)
	}
	if err == nil {
		// A caller who has gone would never hear of the reservation.
		err = cmp.Or(h.checkLimit(s.caller, choice.Span, choice.Names()), ctx.Err())
	}
	if err != nil {
		if plain := s.anonymized().shortage(o); plain != nil {
			// Somebody else has been quicker, which is no secret.
			return hubapi.Reservation{}, plain
		}
		return hubapi.Reservation{}, attempt.refused(err)
	}
	r := s.draft(o, choice)
	r.ID = strings.ToLower(rand.Text()[:10])
	entry := h.auditEntry(s.caller, hubapi.DidReserve, r)
	entry.Probe = entry.Probe && r.Duration() < soon
	if err := h.saveReservation(r, entry); err != nil {
		return hubapi.Reservation{}, err
	}
	h.planImagesFor(r)
	return h.showChosen(s.caller, r, choice), nil
}

// draft returns the reservation of a choice, with no ID yet.
func (s candidateSet) draft(o checkedRequest, choice placement.Choice) *store.Reservation {
	needs, _ := json.Marshal(o.Needs)
	r := &store.Reservation{
		Holder: s.caller.Name, Account: s.caller.Account, Span: choice.Span, Chance: choice.Chance, Needs: string(needs), Image: o.Image, Created: s.Now,
	}
	for _, name := range slices.Sorted(slices.Values(choice.Names())) {
		r.Bookings = append(r.Bookings, store.Booking{Machine: name, Start: r.Start})
	}
	return r
}
