package agent

import (
	"context"
	"errors"
	"time"

	"sublet/internal/host/imageload"
	"sublet/internal/hubapi"
	"sublet/internal/model/timeline"
)

// listenGap is the least time between two waits for an order.
const listenGap = time.Second

// shelfStatus returns what to tell the hub, once confirmShelf has seen it.
func (a *agent) shelfStatus() *hubapi.Shelf {
	l := &a.images
	if l.stand == nil {
		return nil
	}
	shelf := &hubapi.Shelf{Driver: a.Images.Driver.Name(), QuotaBytes: a.Images.Quota, State: hubapi.CopyWaiting, Warm: l.warm, Fault: faultOf(l.failure)}
	spent := l.spent
	switch {
	case l.order.Ticket == "" || l.order.Check() != nil:
		shelf.State = ""
		return shelf
	case l.done:
		shelf.State = hubapi.CopyReady
	case l.job != nil && !l.job.began.IsZero() && a.loan.open:
		shelf.State, spent = hubapi.CopyLoading, spent+time.Since(l.job.began)
	case l.failure != nil:
		shelf.State = hubapi.CopyFailed
	}
	if shelf.Ticket = l.order.Ticket; !l.inherited {
		shelf.Spent = timeline.Seconds(min(spent, timeline.Day))
	}
	return shelf
}

func faultOf(err error) hubapi.Fault {
	switch {
	case err == nil:
		return ""
	case errors.Is(err, imageload.ErrMismatch):
		return hubapi.FaultMismatch
	case errors.Is(err, imageload.ErrQuota):
		return hubapi.FaultQuota
	default:
		return hubapi.FaultOther
	}
}

// confirmShelf looks at the disk before a report says "ready", since someone may have
// removed or changed the file. It runs off the loop.
func (a *agent) confirmShelf(shelf *hubapi.Shelf, inUse bool) (spoilt bool) {
	if shelf == nil || shelf.State != hubapi.CopyReady {
		return false
	}
	if ticket, _ := a.images.stand.Holding(inUse); ticket == shelf.Ticket {
		return false
	}
	shelf.State, shelf.Warm = hubapi.CopyWaiting, false
	return true
}

// listenForOrders keeps a request open at the hub during a lease, which returns when
// the order changes. That only prompts a report, so orders come in one sequence.
// The request ends before the next report is due, so the two share one connection.
func (a *agent) listenForOrders() {
	l := &a.images
	if l.stopListening != nil && !a.loan.open {
		l.stopListening()
	}
	wait := a.hub.due - a.watch.clocks.up - pulse/2
	if l.stopListening != nil || !a.loan.open || !l.heard || a.hub.sending || wait < time.Second || a.watch.clocks.up < l.listenDue {
		return
	}
	ctx, stop := context.WithCancel(a.life)
	l.stopListening, l.listenDue = stop, a.watch.clocks.up+listenGap
	client, ticket := a.hub.link.Client(), l.order.Ticket
	a.background(func() func() {
		defer stop()
		order, err := client.AwaitOrder(ctx, ticket, wait)
		failed := err != nil && ctx.Err() == nil
		return func() {
			if l.stopListening = nil; failed {
				// The reports bring orders too, if later.
				l.listenDue = a.watch.clocks.up + hubapi.ReportEvery/3
			} else if err == nil && order.Ticket != l.order.Ticket {
				a.hub.reportSoon()
			}
		}
	})
}
