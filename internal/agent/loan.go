package agent

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"sublet/internal/agent/store"
	"sublet/internal/host/guest"
	"sublet/internal/model/health"
	"sublet/internal/model/lease"
	"sublet/internal/model/timeline"
)

const (
	// retryAfter is how long a loan that could not be made is left alone.
	retryAfter = 30 * time.Second
	// inspectEvery paces the look at what a running guest has displaced.
	inspectEvery = time.Minute
	// firstInspection leaves a guest the time to open a GPU.
	firstInspection = 2 * time.Second
)

// loan is the agent's side of the lease under way.
type loan struct {
	// open is set from Lend to Reclaim, and counted is how much of that time is
	// in the totals.
	open    bool
	counted time.Time
	harvest store.Harvest
	// unused is set while there is no work to take the lease up, and used once there
	// has been some in this absence.
	unused, used bool

	// snapshot is of this absence, or nil, and was taken at snapshotAt.
	snapshotAt time.Time
	snapshot   snapshot
	// forgotten is set until a snapshot that the owner wants erased is no longer owed.
	forgotten bool
	// abandon cancels the snapshot being taken, and hurry the restore.
	abandon, hurry context.CancelFunc
	// ownerBack is read by the restore under way.
	ownerBack atomic.Bool

	// inspectDue is by the awake clock.
	inspectDue time.Duration
	inspecting bool
}

// follow tells the jobs under way where the owner is.
func (l *loan) follow(state lease.State) {
	l.ownerBack.Store(state.Phase() == lease.Present)
	if l.abandon != nil && state.Cause != lease.NoCause {
		l.abandon()
	}
}

// prepare takes a snapshot if one is wanted, and journals the coming loan.
func (a *agent) prepare(fresh bool) {
	if !a.displaces() {
		a.step(lease.Prepared{})
		return
	}
	a.sensors.SetAlert(true)
	ctx, cancel := context.WithCancel(a.life)
	a.loan.abandon = cancel
	// After a crash, the snapshot of this absence may not have been readable.
	if fresh = fresh || a.loan.snapshot == nil; fresh {
		a.loan.snapshot, a.rules.Lead = nil, a.leadFor(0)
		a.loan.snapshotAt = a.now()
	}
	// The journal comes first. It makes a restart restore, which does no harm
	// if the guest then never ran.
	a.memo.LoanSince = a.loan.snapshotAt
	a.remember()
	snapshot, scope := a.loan.snapshot, a.scope()
	a.background(func() func() {
		defer cancel()
		if fresh {
			// The journal must never point to an earlier absence's snapshot.
			_ = os.RemoveAll(a.snapshotPath())
		}
		err := a.scribe.flush()
		if err == nil && fresh {
			snapshot, err = a.takeSnapshot(ctx, scope)
		}
		return func() { a.prepared(snapshot, err) }
	})
}

func (a *agent) prepared(snapshot snapshot, err error) {
	a.loan.snapshot, a.loan.abandon = snapshot, nil
	if err == nil && snapshot != nil {
		a.warnOfSkips(health.PartialSnapshot, snapshot.Summary().Skipped)
	}
	if err != nil && !errors.Is(err, context.Canceled) {
		a.holdOff("the snapshot or the journal cannot be stored: "+err.Error(), retryAfter)
		a.reconsider()
	}
	a.step(lease.Prepared{Failed: err != nil})
	if a.state.Settled() {
		a.memo.LoanSince = time.Time{}
		a.sensors.SetAlert(false)
	}
}

func (a *agent) lend() {
	// A batch system has yet to show that it has work.
	a.loan.open, a.loan.counted, a.loan.unused = true, a.now(), a.tenant.guest == nil || a.tenant.batch != nil
	a.loan.inspectDue = a.watch.clocks.awake + firstInspection
	a.noteLend()
	if a.tenant.guest == nil {
		return
	}
	if b := a.tenant.batch; b != nil {
		a.forecastOffer(b)
	}
	a.sensors.HoldSleep(true)
	a.tenant.terminal.lend()
	a.runGuest()
}

// runGuest starts or thaws the guest, or gives a running one its present limit.
func (a *agent) runGuest() {
	limit, fits := a.memoryLimit()
	if !fits {
		return
	}
	err := a.tenant.guest.Run(limit)
	if _, over := errors.AsType[*guest.OverMemoryError](err); over {
		a.overMemory(err.Error())
	} else if err != nil {
		a.holdOff("the guest cannot be run: "+err.Error(), retryAfter)
	}
}

func (a *agent) reclaim() {
	a.images.reclaim()
	if a.tenant.guest != nil && !a.tenant.stopping && !a.tenant.ended {
		a.warnOf(a.tenant.guest.Reclaim(), health.FreezeIncomplete)
	}
	a.tenant.terminal.reclaim()
	a.noteReclaim()
	a.countLoan()
	a.loan.open = false
	if b := a.tenant.batch; b != nil && b.State().Frozen > 0 {
		// A job may have started since the engine was last looked at.
		a.memo.LoanSince = a.loan.snapshotAt
	}
}

// countLoan adds the time lent since it was last called to the totals.
func (a *agent) countLoan() {
	l := &a.loan
	part := store.Loan{Span: timeline.Span{Start: l.counted, End: a.now()}, Offered: l.unused}
	if !l.open || part.Empty() {
		return
	}
	if part.Offered {
		l.harvest.Offered += part.Duration()
	} else {
		l.harvest.Lent += part.Duration()
		l.used = true
	}
	l.harvest.Since = timeline.Sooner(l.harvest.Since, part.Start)
	a.scribe.count(part)
	l.counted = part.End
}

// countReturn counts the owner's return from an absence with a lease.
func (a *agent) countReturn(predicted bool) {
	m, hit := &a.memo, 0
	if predicted {
		hit = 1
	}
	m.Returns, m.Predicted = m.Returns+1, m.Predicted+hit
	if !a.loan.used {
		m.UnusedReturns, m.UnusedPredicted = m.UnusedReturns+1, m.UnusedPredicted+hit
	}
	a.loan.used = false
}

// tendLoan looks at a running guest now and then: whether it has taken a GPU,
// and how much of the owner's memory it has displaced, which sets the lead.
func (a *agent) tendLoan() {
	l, visitor := &a.loan, a.tenant.guest
	if l.forgotten && a.state.Settled() {
		l.forgotten, l.snapshot = false, nil
		_ = eraseSnapshots(a.StateDir)
	}
	if !l.open || !a.displaces() || l.inspecting || a.watch.clocks.awake < l.inspectDue {
		return
	}
	l.inspecting, l.inspectDue = true, a.watch.clocks.awake+inspectEvery
	snapshot, measure := l.snapshot, a.Lead == 0 && l.snapshot != nil
	a.background(func() func() {
		var missing int64
		if measure {
			var err error
			if missing, err = snapshot.Missing(a.life); err != nil {
				missing = snapshot.Summary().ResidentBytes
			}
		}
		var gpu string
		if visitor != nil {
			gpu = visitor.GPU()
		}
		return func() {
			l.inspecting = false
			a.noteGPU(gpu)
			// The lead only grows during an absence. If it shrank once the memory
			// was back, the machine would be lent again just before the return.
			a.rules.Lead = max(a.rules.Lead, a.leadFor(missing))
			a.step(lease.Tick{})
		}
	})
}
