package slurm

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"sublet/internal/engine"
)

// Retire makes the node an ordinary one.
func (e *Engine) Retire(ctx context.Context) (done engine.Retirement, err error) {
	c, err := e.controller(ctx)
	if err == nil {
		done, err = c.Retire(ctx)
	}
	if err != nil {
		err = fmt.Errorf("%w; to finish by hand, delete this node's sublet_* reservations and resume its suspended jobs, with scontrol", err)
	}
	return done, err
}

// Retire resumes the jobs in the journal before it opens the node, as a lease does.
// Unlike a lease, it opens a node under maintenance too: nothing else ever would.
func (n *node) Retire(ctx context.Context) (done engine.Retirement, err error) {
	n.lent, n.holder, n.window, n.queueRead = false, "", window{}, time.Time{}
	res, err := readReservations(ctx, n.tools, n.name)
	if err != nil {
		return done, err
	}
	here, ours, err := n.jobs(ctx)
	if err != nil {
		return done, err
	}
	if err := n.awaitSuspends(ctx, here, ours); err != nil {
		return done, err
	}
	var failures []error
	for _, j := range here {
		if ours.has(j.id) {
			err := n.resume(ctx, ours, j)
			failures = append(failures, err)
			if err == nil {
				done.Undone = append(done.Undone, "Slurm job "+j.name+" is no longer suspended.")
			}
		} else if j.suspended() {
			done.Suspended = append(done.Suspended, j.id)
		}
	}
	reserved := res.closed.exists || res.expected.exists || len(res.holds) > 0
	err = errors.Join(res.syncHolds(ctx, engine.Offer{}), res.remove(ctx, &res.expected), res.remove(ctx, &res.closed))
	if err == nil && reserved {
		done.Undone = append(done.Undone, "Deleted sublet's reservations of "+n.name+", which is now an ordinary Slurm node.")
	}
	return done, errors.Join(slices.Concat(failures, []error{err})...)
}

func (c *relayClient) Retire(ctx context.Context) (engine.Retirement, error) {
	answer, err := c.post(ctx, "retire", struct{}{})
	return engine.Retirement{Undone: answer.Undone, Suspended: answer.Suspended}, err
}

// serveRetire keeps the node's token, so that an agent can take it up again.
func (r *Relay) serveRetire(request *http.Request, l *relayedNode, answer *reply) error {
	if !l.others.Allow() {
		return errTooOften
	}
	return l.with(request.Context(), func() error {
		if err := r.Registry.markRetired(l.node.name); err != nil {
			return err
		}
		done, err := l.node.Retire(request.Context())
		answer.Undone, answer.Suspended = done.Undone, done.Suspended
		return r.report(l, "retired", err)
	})
}
