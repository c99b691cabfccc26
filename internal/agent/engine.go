package agent

import (
	"context"
	"errors"
	"syscall"
	"time"

	"sublet/internal/agent/pool"
	"sublet/internal/engine"
	"sublet/internal/host/guest"
	"sublet/internal/model/health"
	"sublet/internal/model/lease"
)

const (
	// reofferEvery paces the forecast of the lease's end.
	reofferEvery = 30 * time.Second
	// withdrawWait is how long an agent that is exiting waits for its engine.
	withdrawWait = 10 * time.Second
)

// batch is a batch system in the guest's place.
type batch struct {
	*pool.Pool
	name   string
	keeper *pool.Keeper
	// unkept says why there is no keeper.
	unkept error
	// offer is what Run offers. It was worked out for these wishes, and stands
	// until offerDue by the awake clock.
	offer    engine.Offer
	wishes   lease.Wishes
	offerDue time.Duration
	// closed is what Reclaim offers: only the hub's holds.
	closed engine.Offer
}

func openBatch(stateDir string, l Lending, hasHub bool, evicted func(engine.Job)) (*batch, error) {
	if left, err := guest.Adopt(stateDir); err == nil {
		_ = left.Close()
		return nil, errors.New("a `sublet run` left its guest frozen in " + stateDir + "; finish that first, or give the engine its own --state-dir")
	}
	keeper, err := l.startKeeper(stateDir)
	if err != nil {
		return nil, err
	}
	options := l.poolOptions()
	options.Evicted = evicted
	b := &batch{Pool: pool.Start(options), name: l.EngineName, keeper: keeper, closed: engine.Offer{HoldsUnknown: hasHub}}
	b.Offer(b.closed)
	return b, nil
}

// hold tells the engine of the machine's reservations, whether or not it is lent.
func (b *batch) hold(holds []engine.Hold, lent bool) {
	b.closed = engine.Offer{Holds: holds}
	if b.offer.Holds, b.offer.HoldsUnknown = holds, false; lent {
		b.Offer(b.offer)
	} else {
		b.Offer(b.closed)
	}
}

func (b *batch) Run(guest.Memory) error {
	b.Offer(b.offer)
	return nil
}

func (b *batch) Reclaim() error {
	b.Offer(b.closed)
	return nil
}

func (b *batch) Beat()                     { b.unkept = b.keeper.Beat() }
func (b *batch) Running() bool             { return b.Working() }
func (b *batch) Command() []string         { return []string{b.name} }
func (*batch) Events() <-chan guest.Event  { return nil }
func (*batch) Adopted() bool               { return false }
func (*batch) Signal(syscall.Signal) error { return nil }
func (*batch) Stop(syscall.Signal)         {}

// GPU has nothing to warn of, since a job that holds one is evicted.
func (*batch) GPU() string { return "" }

// Close waits a while for the engine to agree that the machine is withdrawn,
// and leaves the rest to the keeper.
func (b *batch) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), withdrawWait)
	defer cancel()
	for state := b.State(); !state.Agreed && state.Failure == nil && ctx.Err() == nil; state = b.State() {
		b.Beat()
		time.Sleep(20 * time.Millisecond)
	}
	state := b.State()
	b.Pool.Stop()
	b.keeper.Close(state)
	return nil
}

// sayEvicted may be called from any goroutine.
func (a *agent) sayEvicted(job engine.Job) {
	go a.post(func() {
		a.say("Job %s cannot wait frozen any longer, and is evicted: %s.", job.ID, a.Engine.Traits().Eviction)
	})
}

// forecastOffer works out when the lease is expected to end.
func (a *agent) forecastOffer(b *batch) {
	until, chance := a.rules.Outlook(a.state, a.now())
	b.offer = b.closed
	b.offer.Lent, b.offer.FreeUntil, b.offer.Chance = true, until, chance
	b.wishes, b.offerDue = a.state.Wishes, a.watch.clocks.awake+reofferEvery
}

// tendEngine keeps the offer fresh, and follows the coming and going of jobs.
func (a *agent) tendEngine() {
	b := a.tenant.batch
	if b == nil {
		return
	}
	state := b.State()
	a.warnOf(state.Failure, func(err error) health.Warning { return health.EngineRefused(b.name, err) })
	a.warnOf(errors.Join(state.Trouble, b.unkept), health.JobsOutOfHand)
	if !a.loan.open {
		return
	}
	if a.state.Wishes != b.wishes || a.watch.clocks.awake >= b.offerDue {
		a.forecastOffer(b)
		b.Offer(b.offer)
	}
	// An image that is being loaded displaces the owner's memory, as a job does.
	working := b.Working() || a.images.job != nil
	a.followWork(working)
	vacantFor := a.now().Sub(a.state.VacantSince)
	if !working && vacantFor >= a.RestoreAfter && a.loan.hurry == nil && !a.memo.LoanSince.IsZero() {
		a.say("%s has had no job here for a while, so your memory is put back. The machine stays on offer.", b.name)
		a.restore()
	}
}

// followWork notes whether the lease is being used.
func (a *agent) followWork(working bool) {
	wasWorking, journalled := a.state.VacantSince.IsZero(), !a.memo.LoanSince.IsZero()
	if a.loan.unused == working {
		a.countLoan()
		a.loan.unused = !working
	}
	if working == wasWorking && (journalled || !working) {
		return
	}
	a.sensors.HoldSleep(working)
	if working {
		// The first snapshot still holds, and is owed again.
		a.memo.LoanSince = a.loan.snapshotAt
		if a.loan.hurry != nil {
			a.loan.hurry()
		}
	}
	a.step(lease.Vacancy{Vacant: !working})
}
