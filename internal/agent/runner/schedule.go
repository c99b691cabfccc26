package runner

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"time"

	"sublet/internal/agent/queue"
	"sublet/internal/host/gpu"
	"sublet/internal/host/guest"
	"sublet/internal/model/eta"
	rules "sublet/internal/model/queue"
	"sublet/internal/model/timeline"
)

const (
	// window is how many of the ready jobs a pass looks at, besides one for each core.
	window = 64
	// runsLearned is how many jobs that succeeded tell how long the next will take, and
	// relearnEvery how often they are read.
	runsLearned  = 1000
	relearnEvery = 5 * time.Second
)

// runTimes predicts running times from the queue's own jobs.
type runTimes struct {
	runs eta.Runs
	due  time.Time
}

func (t *runTimes) expect(tx queue.Tx, job queue.Job) time.Duration {
	if time.Now().After(t.due) {
		*t = runTimes{due: time.Now().Add(relearnEvery)}
		for _, done := range tx.Succeeded(runsLearned) {
			t.runs.Add(done.Command, done.Dir, done.Ran)
		}
	}
	return t.runs.Expect(eta.Job{Command: job.Command, Folder: job.Dir, Limit: job.Time}).Run
}

// schedule decides which jobs run. Those that have started come first.
func (p *pass) schedule() {
	running, frozen, held := p.sortKept()
	if !p.lease.open || p.leaving {
		p.noteStuck(len(running)+len(frozen), held)
		return
	}
	capacity := p.capacity()
	var taken, wanted []rules.Needs
	for _, a := range running {
		taken = append(taken, a.needs())
	}
	for _, a := range frozen {
		wanted = append(wanted, a.needs())
	}
	var ready []queue.Job
	if capacity.Slots == 0 || len(running)+len(frozen) < capacity.Slots {
		ready = p.ready(capacity)
	}
	for _, job := range ready {
		wanted = append(wanted, job.Needs())
	}
	specs := map[*attempt]*guest.Spec{}
	for _, i := range capacity.Pick(taken, wanted) {
		if i < len(frozen) {
			running = append(running, frozen[i])
		} else if a, spec := p.claim(ready[i-len(frozen)], ready); a != nil {
			running, specs[a] = append(running, a), spec
		}
	}
	if len(running) == 0 {
		running = p.retryAlone(held)
	}
	p.noteStuck(len(running), held)
	for _, a := range running {
		if g := p.grant(a.job, len(running)); a.needsCall(g) {
			p.runs = append(p.runs, run{a, specs[a], g})
		}
	}
}

// sortKept leaves out the attempts that have no process.
func (p *pass) sortKept() (running, frozen, held []*attempt) {
	for _, a := range p.kept {
		switch {
		case !a.alive():
		case a.running():
			running = append(running, a)
		case a.isHeld():
			held = append(held, a)
		case underWay(a.job):
			frozen = append(frozen, a)
		}
	}
	return running, frozen, held
}

// needs leaves out the cards, which a job that has started holds even while it is frozen.
func (a *attempt) needs() rules.Needs {
	needs := a.job.Needs()
	needs.GPUs = 0
	return needs
}

// needsCall reports whether the keeper must be told of a grant. A job that is being ended
// is left to end, since its keeper would start it again behind the queue's back.
func (a *attempt) needsCall(g grant) bool {
	if !a.running() {
		return true
	}
	ending := a.evicted != "" || !underWay(a.job) || a.job.Terminate && a.given.lease != g.lease
	return !ending && a.given != g
}

// retryAlone returns a held job that had to share its memory, and now need not.
func (p *pass) retryAlone(held []*attempt) []*attempt {
	if i := slices.IndexFunc(held, func(a *attempt) bool { return a.given.sharers > 1 }); i >= 0 {
		return held[i : i+1]
	}
	return nil
}

// noteStuck says why a lease would be of no use, if no job can run and one is held up.
func (p *pass) noteStuck(able int, held []*attempt) {
	switch {
	case able > 0:
	case p.pause.active():
		p.stuck = "no job can be started: " + p.pause.reason
	case len(held) > 0 && len(p.tx.Ready(1)) == 0 && p.retryAlone(held) == nil:
		p.stuck = fmt.Sprintf("job %d is held up: %s", held[0].job.ID, held[0].held.reason)
	}
}

func (p *pass) capacity() rules.Capacity {
	c := rules.Capacity{Slots: p.tx.Slots(), Cores: runtime.NumCPU(), Memory: p.lease.Memory.Bytes()}
	switch {
	case p.lease.Memory == guest.AllMemory():
		c.Memory = guest.TotalBytes()
	case c.Memory == 0:
		c.Memory = p.spareMemory()
	}
	c.GPUs = len(p.cards()) - len(p.takenCards(false))
	return c
}

// spareMemory is measured while no job runs, since a job's own use would count twice.
func (p *pass) spareMemory() int64 {
	if p.spare == 0 || !p.Running() {
		p.spare = max(guest.SpareBytes(), 1)
	}
	return p.spare
}

// takenCards lists the cards that jobs were given, and with others also those that the
// rest have opened.
func (p *pass) takenCards(others bool) (taken []string) {
	for _, a := range p.kept {
		taken = append(taken, a.job.Cards...)
		if others && a.job.GPUs == 0 && a.alive() {
			taken = append(taken, gpu.Held(a.keeper.PIDs())...)
		}
	}
	return taken
}

// ready returns the first of the jobs that could start now, in order.
func (p *pass) ready(capacity rules.Capacity) (ready []queue.Job) {
	if p.pause.active() {
		return nil
	}
	// The jobs of `sublet run` take turns.
	runHasTurn := slices.ContainsFunc(p.kept, func(a *attempt) bool { return a.job.Attached })
	for _, job := range p.tx.Ready(window + cmp.Or(capacity.Slots, capacity.Cores)) {
		switch {
		case job.Keeper > 0:
		case job.Attached && (runHasTurn || job.ID != p.Attached.ID && p.Store.Tie(job.ID) != queue.LetGo):
		case job.GPUs > 0 && !p.hasCardsFor(job):
		case (job.Terminate || job.GPUs > 0) && !p.leaseSuits(job):
		default:
			ready, runHasTurn = append(ready, job), runHasTurn || job.Attached
		}
	}
	return ready
}

// hasCardsFor fails a job that the machine could never give its cards.
func (p *pass) hasCardsFor(job queue.Job) bool {
	env, _ := p.tx.Inherited(job.ID)
	if _, ok := p.cards().Pick(env, job.GPUs, nil); ok {
		return true
	}
	job.State, job.Reason = queue.Failed, fmt.Sprintf("it asks for more GPUs (%d) than this machine can give it", job.GPUs)
	p.tx.Put(job)
	p.ended = append(p.ended, job)
	p.later(p.Wake)
	return false
}

// leaseSuits reports whether the lease should last for a job that cannot be frozen.
func (p *pass) leaseSuits(job queue.Job) bool {
	if p.lease.Until.IsZero() {
		return true
	}
	expected := p.times.expect(p.tx, job)
	if rules.LongEnough(expected, time.Until(p.lease.Until), time.Since(job.Submitted)) {
		return true
	}
	if job.Reason == "" {
		job.Reason = "it cannot be frozen, so it waits for an absence of " + timeline.SayDuration(min(max(expected, time.Second), rules.Night))
		p.tx.Put(job)
		if job.ID == p.Attached.ID {
			p.later(func() { p.notify(job.ID, job.Reason) })
		}
	}
	return false
}

// claim stores that a job may have processes from now on. The attempt is nil if its cards
// are not free after all.
func (p *pass) claim(job queue.Job, ready []queue.Job) (*attempt, *guest.Spec) {
	job.State, job.Keeper = queue.Running, job.Attempts+1
	job.Reason = job.RestartReason()
	spec := p.spec(job)
	env, limits := p.tx.Inherited(job.ID)
	reserved := p.takenCards(job.GPUs > 0)
	own, free := p.cards().Pick(env, job.GPUs, reserved)
	if !free || p.attempts[spec.ID] != nil {
		return nil, nil
	}
	if slices.ContainsFunc(ready, func(other queue.Job) bool { return other.GPUs > 0 }) {
		reserved = p.cards().IDs()
	}
	job.Cards, spec.Env, spec.Limits = own, p.cards().Environ(env, own, reserved), limits
	job.Ran = 0
	p.tx.Put(job)
	a := &attempt{job: job}
	p.kept = append(p.kept, a)
	return a, &spec
}

// grant returns a job's memory. Its own limit holds unless the offer is strict, but on a
// shared machine a user cannot take more than the administrator allows all jobs.
func (p *pass) grant(job queue.Job, sharers int) grant {
	g := grant{p.lease.number, p.lease.Memory, 1}
	bounded := job.User != "" && g.memory != guest.AllMemory()
	switch {
	case job.Memory == 0 && g.memory == guest.AllMemory():
	case job.Memory == 0 || p.lease.Strict:
		g.sharers = sharers
	case bounded && (job.Memory == queue.AllMemory || job.Memory > cmp.Or(g.memory.Bytes(), p.spare)):
	case job.Memory == queue.AllMemory:
		g.memory = guest.AllMemory()
	default:
		g.memory = guest.MemoryOf(job.Memory)
	}
	return g
}
