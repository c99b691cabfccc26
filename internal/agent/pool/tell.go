package pool

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sublet/internal/engine"
)

const (
	callTimeout = 25 * time.Second
	// A call that failed is tried again after a wait that doubles.
	firstRetry, lastRetry = 500 * time.Millisecond, 20 * time.Second
)

func (p *Pool) keepTelling(ctx context.Context) {
	retry, lastTurn := firstRetry, 0
	for {
		began := time.Now()
		turn, err := p.tell(ctx)
		wait := p.untilRenewal(began)
		if err == nil || turn != lastTurn {
			retry = firstRetry
		}
		if lastTurn = turn; err != nil {
			wait, retry = retry, min(2*retry, lastRetry)
		}
		if !pause(ctx, p.retell, wait) {
			return
		}
	}
}

// untilRenewal is cut short by a hold that starts or ends after the last call began.
func (p *Pool) untilRenewal(began time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	wait := engine.RenewEvery
	for _, hold := range p.offer.Holds {
		for _, edge := range []time.Time{hold.Start, hold.End} {
			if edge.After(began) {
				wait = min(wait, time.Until(edge))
			}
		}
	}
	return wait
}

// tell gives the engine the present offer, and evicts the jobs that are due.
func (p *Pool) tell(ctx context.Context) (turn int, err error) {
	ctx, abort := context.WithTimeout(ctx, callTimeout)
	defer abort()
	p.mu.Lock()
	offer, turn := p.offer, p.turn
	p.abort = abort
	p.mu.Unlock()

	err = p.Engine.Tell(ctx, offer)
	p.noteHolds(turn, offer.Holds, err)
	if agreed := engine.Agreed(err); !p.note(turn, agreed, err) || !agreed {
		return turn, err
	}
	if offer.Lent {
		p.jobs.sweep()
		nudge(p.rescan)
		return turn, nil
	}
	if p.Engine.Traits().EndsJobs {
		// Only now does the engine know which jobs it has asked to exit.
		p.jobs.sweep()
		p.jobs.letGo(func(job engine.Job) bool { return !job.Lingers })
	}
	for _, job := range p.jobs.due(p.EvictAfter) {
		if err := p.Engine.Evict(ctx, job); err != nil {
			err = fmt.Errorf("evict job %s: %w", job.ID, err)
			p.note(turn, true, err)
			return turn, err
		}
		if p.jobs.sendOff(job.ID) && p.Evicted != nil {
			p.Evicted(job)
		}
	}
	return turn, nil
}

// noteHolds sorts the holds by the engine's answer, unless the call was cut short by a turn.
func (p *Pool) noteHolds(turn int, holds []engine.Hold, answer error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if turn != p.turn {
		return
	}
	p.held, p.refused = nil, nil
	for _, hold := range holds {
		if engine.Agreed(answer) && !slices.Contains(engine.Refused(answer), hold.ID) {
			p.held = append(p.held, hold.ID)
		} else {
			p.refused = append(p.refused, hold.ID)
		}
	}
}

// note records the engine's answer, unless the offer has turned since. Jobs may
// run only from here: an engine counts a job's time from when it was told.
func (p *Pool) note(turn int, agreed bool, failure error) (current bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if turn != p.turn {
		return false
	}
	p.agreed, p.failure = agreed, failure
	if agreed && p.offer.Lent {
		p.jobs.open.Store(true)
	}
	return true
}
