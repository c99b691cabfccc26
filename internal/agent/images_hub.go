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

// imageStatus returns what to tell the hub, once verifyImage has seen it.
func (a *agent) imageStatus() *hubapi.LoaderStatus {
	l := &a.images
	if l.store == nil {
		return nil
	}
	status := &hubapi.LoaderStatus{Driver: a.Images.Driver.Name(), QuotaBytes: a.Images.Quota, State: hubapi.CopyWaiting, Warm: l.warm, Fault: faultOf(l.failure)}
	spent := l.spent
	switch {
	case l.order.ID == "" || l.order.Check() != nil:
		status.State = ""
		return status
	case l.done:
		status.State = hubapi.CopyReady
	case l.job.running() && !l.began.IsZero() && a.lease.open:
		status.State, spent = hubapi.CopyLoading, spent+time.Since(l.began)
	case l.failure != nil:
		status.State = hubapi.CopyFailed
	}
	status.OrderID = l.order.ID
	if !l.inherited {
		status.Spent = timeline.Seconds(min(spent, timeline.Day))
	}
	return status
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

// verifyImage looks at the disk before a report says "ready", since someone may have
// removed or changed the file. It runs off the loop.
func (a *agent) verifyImage(status *hubapi.LoaderStatus, inUse bool) (corrupt bool) {
	if status == nil || status.State != hubapi.CopyReady {
		return false
	}
	if orderID, _ := a.images.store.Holding(inUse); orderID == status.OrderID {
		return false
	}
	status.State, status.Warm = hubapi.CopyWaiting, false
	return true
}

// listenForOrders keeps a request open at the hub during a lease, which returns when
// the order changes. That only prompts a report, so orders come in one sequence.
// The request ends before the next report is due, so the two share one connection.
func (a *agent) listenForOrders() {
	l := &a.images
	if !a.lease.open {
		l.listening.stop()
		return
	}
	wait := a.hub.due - a.clocks.Up - tickInterval/2
	if !l.listening.ready(a.clocks.Up) || !l.ordered || a.hub.sending || wait < time.Second {
		return
	}
	l.listening.due = a.clocks.Up + listenGap
	client, orderID := a.hub.link.Client(), l.order.ID
	a.start(&l.listening, func(ctx context.Context) func() {
		order, err := client.AwaitOrder(ctx, orderID, wait)
		failed := err != nil && ctx.Err() == nil
		return func() {
			if failed {
				// The reports bring orders too, only later.
				l.listening.due = a.clocks.Up + hubapi.ReportEvery/3
			} else if err == nil && order.ID != l.order.ID {
				a.hub.reportSoon()
			}
		}
	})
}
