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

func (p *Pool) tellLoop(ctx context.Context) {
	retry, lastGeneration := firstRetry, 0
	for {
		began := time.Now()
		generation, err := p.tell(ctx)
		wait := p.untilRenewal(began)
		if err == nil || generation != lastGeneration {
			retry = firstRetry
		}
		lastGeneration = generation
		if err != nil {
			wait, retry = retry, min(2*retry, lastRetry)
		}
		if !sleep(ctx, p.retell, wait) {
			return
		}
	}
}

// untilRenewal returns the wait for the next call. A hold that starts or ends after the
// last call began cuts it short.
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
func (p *Pool) tell(ctx context.Context) (generation int, err error) {
	ctx, abort := context.WithTimeout(ctx, callTimeout)
	defer abort()
	p.mu.Lock()
	offer, generation := p.offer, p.generation
	p.abort = abort
	p.mu.Unlock()

	err = p.Engine.Tell(ctx, offer)
	answer := readAnswer(offer.Holds, err)
	if !p.record(generation, answer) || !answer.Agreed {
		return generation, err
	}
	if offer.Lent {
		p.jobs.reconcile()
		notify(p.rescan)
		return generation, nil
	}
	if p.Engine.Capabilities().EndsJobs {
		// Only now does the engine know which jobs it has asked to exit.
		p.jobs.reconcile()
		p.jobs.thawToExit(func(job engine.Job) bool { return !job.Lingers })
	}
	for _, job := range p.jobs.due(p.EvictAfter) {
		if err := p.Engine.Evict(ctx, job); err != nil {
			answer.Failure = fmt.Errorf("evict job %s: %w", job.ID, err)
			p.record(generation, answer)
			return generation, answer.Failure
		}
		if p.jobs.markEvicted(job.ID) && p.Evicted != nil {
			p.Evicted(job)
		}
	}
	return generation, nil
}

// readAnswer returns what follows from the engine's answer to an offer with those holds.
func readAnswer(holds []engine.Hold, err error) State {
	answer := State{Agreed: engine.Agreed(err), Failure: err}
	for _, hold := range holds {
		if answer.Agreed && !slices.Contains(engine.Refused(err), hold.ID) {
			answer.Held = append(answer.Held, hold.ID)
		} else {
			answer.Refused = append(answer.Refused, hold.ID)
		}
	}
	return answer
}

// record keeps the engine's answer, unless that is from an earlier generation.
// Only this lets jobs run, because an engine counts a job's time from when it was told.
func (p *Pool) record(generation int, answer State) (current bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if generation != p.generation {
		return false
	}
	p.answer = answer
	if answer.Agreed && p.offer.Lent {
		p.jobs.mayRun.Store(true)
	}
	return true
}
