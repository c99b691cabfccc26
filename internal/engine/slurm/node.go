package slurm

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"sublet/internal/engine"
)

const (
	// A renewal reads the reservations, which is cheap. The queue is not, so while
	// nothing changes it is read only this often: sooner if an expected return may
	// be holding back a job with no limit, or a hold is in force.
	queueEvery, queueEveryBeforeReturn = 55 * time.Second, 15 * time.Second
)

// node changes one node through Slurm's tools. Its calls must not overlap.
type node struct {
	tools         Tools
	name, journal string

	// lent is what was last offered, and queueRead when the jobs were last seen to
	// agree with it.
	lent      bool
	queueRead time.Time
	// holder is the user whose hold was in force at the last call that lent.
	holder string
	// failed is when a call last failed. Its request may yet reach the controller.
	failed time.Time
	window window
}

func newNode(tools Tools, name, stateDir string) *node {
	return &node{tools: tools, name: name, journal: filepath.Join(stateDir, "slurm", name+".json")}
}

func (n *node) Tell(ctx context.Context, offer engine.Offer) (err error) {
	defer func() {
		if !engine.Agreed(err) {
			n.failed, n.queueRead = time.Now(), time.Time{}
		}
	}()
	res, err := readReservations(ctx, n.tools, n.name)
	if err != nil {
		return err
	}
	changing := offer.Lent != n.lent || offer.Lent == res.closed.exists && (!offer.Lent || !res.maintenance)
	n.lent = offer.Lent
	// The owner waits for no hold, but a node is held before it opens.
	if !offer.Lent {
		if err := n.close(ctx, res, n.queueDue(changing, queueEvery)); err != nil {
			return err
		}
		return res.syncHolds(ctx, offer)
	}
	refused := res.syncHolds(ctx, offer)
	if err := n.lend(ctx, res, offer.FreeUntil, changing); refused == nil || !engine.Agreed(err) {
		return err
	}
	return refused
}

// queueDue reports whether this call is to read the queue, and notes it if so.
func (n *node) queueDue(changed bool, every time.Duration) bool {
	due := changed || time.Since(n.queueRead) > every || time.Since(n.failed) < callTimeout
	if due {
		n.queueRead = time.Now()
	}
	return due
}

func (n *node) lend(ctx context.Context, res *reservations, until time.Time, changing bool) error {
	every, holder := queueEvery, engine.InForce(res.holds, time.Now()).User
	if !until.IsZero() {
		until = pastHolds(until, res.holds, time.Now())
	}
	if !until.IsZero() || holder != "" {
		every = queueEveryBeforeReturn
	}
	withJobs := n.queueDue(changing || holder != n.holder || len(res.expired) > 0, every)
	n.holder = holder
	here, err := n.open(ctx, res, until, withJobs)
	if changing {
		// Frozen jobs wait for this call, so those with no limit wait for the next.
		n.queueRead = time.Time{}
	}
	switch {
	case err != nil || !withJobs:
		return err
	case len(res.holds) > 0:
		// A job with no limit does not fit before a hold either, so it gets no window.
		return engine.OnlyHolds(res.fitHeldJobs(ctx))
	case changing || until.IsZero():
		return nil
	}
	return n.admitUnlimited(ctx, res, until, here)
}

// close reserves the node before it lists and suspends the jobs: a suspended job gives up
// its CPUs, and another would take them.
func (n *node) close(ctx context.Context, res *reservations, withJobs bool) error {
	n.window = window{}
	if err := res.closeNode(ctx); err != nil {
		return err
	}
	if withJobs {
		if err := n.suspendJobs(ctx); err != nil {
			return err
		}
	}
	return res.setReturn(ctx, time.Time{})
}

// open deletes the closing reservation last, when the return is known to Slurm and the
// suspended jobs have their CPUs again.
func (n *node) open(ctx context.Context, res *reservations, until time.Time, withJobs bool) (here []job, err error) {
	if err := res.setReturn(ctx, until); err != nil {
		return nil, err
	}
	if withJobs {
		if here, err = n.resumeJobs(ctx, res.expired); err != nil {
			return nil, err
		}
	}
	return here, res.openNode(ctx)
}

// jobs lists the jobs here, and releases those in the journal that have left.
func (n *node) jobs(ctx context.Context) ([]job, *journal, error) {
	ours, err := readJournal(n.journal)
	if err != nil {
		return nil, nil, err
	}
	here, err := n.tools.onNode(ctx, n.name)
	if err != nil {
		return nil, nil, err
	}
	for _, id := range slices.Clone(ours.Jobs) {
		if !slices.ContainsFunc(here, func(j job) bool { return j.id == id }) {
			if err := n.release(ctx, ours, id); err != nil {
				return nil, nil, err
			}
		}
	}
	return here, ours, nil
}

// release undoes the hold that a suspend leaves on a job that is then requeued,
// whether by sublet, by its user or by a node's failure. A hold that someone
// asked for with the requeue has its own reason, and stays.
func (n *node) release(ctx context.Context, ours *journal, id string) error {
	j, err := n.tools.lookUp(ctx, id)
	if err != nil {
		return err
	}
	asked := slices.Contains([]string{"JobHeldUser", "job requeued in held state", "job requeued in special exit state"}, j.reason)
	if j.held && !asked && (j.state == "PENDING" || j.state == "COMPLETING") {
		if err := n.tools.controlJob(ctx, "release", j); err != nil {
			return err
		}
	}
	return ours.remove(id)
}

// suspendJobs stops each job's clock. A job that spans nodes is evicted too:
// resuming it from one node would wake it under another's owner.
func (n *node) suspendJobs(ctx context.Context) error {
	here, ours, err := n.jobs(ctx)
	if err != nil {
		return err
	}
	running := slices.DeleteFunc(slices.Clone(here), job.suspended)
	if len(running) > 0 {
		if err := ours.add(running); err != nil {
			return fmt.Errorf("cannot note which jobs are being suspended: %w", err)
		}
	}
	var failures []error
	for _, j := range running {
		failures = append(failures, n.tools.controlJob(ctx, "suspend", j))
	}
	for _, j := range here {
		if j.multiNode && ours.has(j.id) {
			failures = append(failures, n.evict(ctx, ours, j))
		}
	}
	return errors.Join(failures...)
}

// resumeJobs evicts the jobs that the holder preempts, and those of expired holds, which
// Slurm would kill. It resumes the rest.
func (n *node) resumeJobs(ctx context.Context, expired []string) ([]job, error) {
	here, ours, err := n.jobs(ctx)
	if err != nil {
		return nil, err
	}
	if err := n.awaitSuspends(ctx, here, ours); err != nil {
		return nil, err
	}
	for _, j := range here {
		switch {
		case j.preemptedBy(n.holder) && (ours.has(j.id) || !j.suspended()):
			err = n.evict(ctx, ours, j)
		case slices.Contains(expired, j.reservation) && (ours.has(j.id) || !j.suspended()):
			err = n.requeueExpired(ctx, ours, j)
		case ours.has(j.id):
			err = n.resume(ctx, ours, j)
		}
		if err != nil {
			return nil, err
		}
	}
	return here, nil
}

// requeueExpired sends a job whose hold has expired back to the queue, as an ordinary one.
func (n *node) requeueExpired(ctx context.Context, ours *journal, j job) error {
	if err := errors.Join(ours.add([]job{j}), n.tools.evict(ctx, j)); err != nil {
		return err
	}
	// A job that was cancelled instead cannot be changed, and need not be.
	_ = n.tools.updateJob(ctx, j, "ReservationName=")
	return n.release(ctx, ours, j.id)
}

// resume must follow awaitSuspends.
func (n *node) resume(ctx context.Context, ours *journal, j job) error {
	if j.suspended() && j.multiNode {
		return n.evict(ctx, ours, j)
	}
	if j.suspended() {
		if err := n.tools.controlJob(ctx, "resume", j); err != nil {
			return err
		}
	}
	return ours.remove(j.id)
}

// Evict touches only a job that is on this node.
func (n *node) Evict(ctx context.Context, frozen engine.Job) error {
	here, ours, err := n.jobs(ctx)
	if err != nil {
		return err
	}
	for _, j := range here {
		if j.id == frozen.ID {
			return n.evict(ctx, ours, j)
		}
	}
	return nil
}

func (n *node) evict(ctx context.Context, ours *journal, j job) error {
	if j.suspended() && !ours.has(j.id) {
		return fmt.Errorf("job %s: %w", j.name, engine.ErrSuspended)
	}
	if err := n.tools.evict(ctx, j); err != nil {
		return err
	}
	return n.release(ctx, ours, j.id)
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
	return done, errors.Join(append(failures, err)...)
}
