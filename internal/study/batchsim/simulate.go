// Package batchsim replays a job log on a simulated cluster, alone or with
// desktops that come and go, to show what a change would do to the queue.
//
// Its rules are those of the pyss simulator as used by Gaussier, Glesser, Reis
// and Trystram, "Improving backfilling by using machine learning to predict
// running times" (SC'15), down to the order of events within a second.
package batchsim

import (
	"errors"
	"maps"
	"slices"

	"sublet/internal/model/pqueue"
)

// horizon is the last second that is simulated. A time.Duration holds little more.
const horizon = 250 * 365 * 24 * 60 * 60

// ErrHorizon is returned for jobs that would not be done in 250 years.
var ErrHorizon = errors.New("the jobs would not be done in 250 years, which is the limit; give the cluster more processors")

// eventType orders the events of one second.
type eventType uint8

const (
	// expiry is a job on the cluster reaching its expected end.
	expiry eventType = iota
	guestEnd
	leaseChange
	// restart is a reclaimed guest losing its work.
	restart
	submission
	completion
)

type event struct {
	at int64
	// order breaks ties within a type: it counts the starts of jobs.
	order int64
	job   int32
	what  eventType
}

func (e event) Before(other event) bool {
	if e.at != other.at {
		return e.at < other.at
	}
	if e.what != other.what {
		return e.what < other.what
	}
	return e.order < other.order
}

// state is what changes about a job. Times are in seconds.
type state struct {
	// optimistic and first are the predictions made at submission: the one for
	// backfilling, and the one that holds as the job starts.
	optimistic, first int64
	start             int64
	// expected is when the job is expected to free the cluster's processors,
	// and 0 while it holds none.
	expected int64
}

type simulation struct {
	*Batch
	policy    Policy
	predictor predictor
	result    *Result

	now      int64
	events   pqueue.Queue[event]
	starts   int64
	states   []state
	finished int

	free    int
	running profile
	// queue has the job of each position, or -1 once it has left. No position below
	// head is waiting.
	queue []int32
	head  position
	// headSince is when the head came to be first.
	headSince int64
	// backfill finds waiting jobs by their predictions. It is nil under FCFS.
	backfill *index
	// requests finds them by their requested times. Only Predicted has it.
	requests *index
	// guests is nil for a cluster alone.
	guests *guests
}

// Run simulates the batch under a policy, with a pool of desktops unless that
// is nil.
func (b *Batch) Run(policy Policy, pool *Pool) (*Result, error) {
	return b.runWith(policy, policy.newPredictor(b), pool)
}

func (b *Batch) runWith(policy Policy, predictor predictor, pool *Pool) (*Result, error) {
	s := &simulation{
		Batch: b, policy: policy, predictor: predictor, free: b.Procs,
		result: &Result{Batch: b, Outcomes: make([]Outcome, len(b.tasks))},
		states: make([]state, len(b.tasks)), queue: make([]int32, 0, len(b.tasks)),
	}
	if policy != FCFS {
		s.backfill = newIndex(b.sizes(b.Procs), s.waiting)
	}
	if policy == Predicted {
		s.requests = newIndex(s.backfill.sizes, s.waiting)
	}
	if len(b.tasks) > 0 {
		s.events.Push(event{at: b.tasks[0].submit, what: submission})
		if pool != nil {
			s.guests = newGuests(s, pool)
		}
	}
	for s.finished < len(b.tasks) {
		e := s.events.Pop()
		s.now = e.at
		if s.now > horizon {
			return nil, ErrHorizon
		}
		s.handle(e)
	}
	return s.result, nil
}

// sizes returns the sizes that occur, up to a limit and in order.
func (b *Batch) sizes(limit int) []int {
	seen := map[int]bool{}
	for i := range b.tasks {
		if size := b.tasks[i].size; size <= limit {
			seen[size] = true
		}
	}
	return slices.Sorted(maps.Keys(seen))
}

func (s *simulation) handle(e event) {
	switch e.what {
	case expiry:
		s.expire(e)
	case submission:
		s.submit(e.job)
	case completion:
		s.release(e.job)
		s.finish(e.job, s.tasks[e.job].run)
		s.pass()
	case guestEnd:
		s.guests.end(e)
	case leaseChange:
		s.guests.change()
	case restart:
		s.guests.restart(e)
	}
}

func (s *simulation) submit(job int32) {
	if next := job + 1; int(next) < len(s.tasks) {
		s.events.Push(event{at: s.tasks[next].submit, what: submission, job: next})
	}
	optimistic, first := s.predictor.predict(job)
	request := s.tasks[job].request
	s.states[job] = state{optimistic: max(1, min(optimistic, request)), first: max(1, min(first, request))}
	joined := s.enqueue(job)
	if s.guests != nil && s.waiting(joined) {
		s.guests.offer(joined)
	}
}

// enqueue puts a job at the back of the queue, and makes a pass.
func (s *simulation) enqueue(job int32) position {
	joined, size := position(len(s.queue)), s.tasks[job].size
	s.queue = append(s.queue, job)
	if joined == s.head {
		s.headSince = s.now
	}
	if s.backfill != nil && (s.head < joined || size > s.free) {
		s.backfill.add(joined, size, s.states[job].optimistic)
		if s.requests != nil {
			s.requests.add(joined, size, s.tasks[job].request)
		}
	}
	s.pass()
	return joined
}

func (s *simulation) waiting(pos position) bool { return s.queue[pos] >= 0 }

// dequeue takes a position out of the queue, and returns its job.
func (s *simulation) dequeue(pos position) int32 {
	job := s.queue[pos]
	s.queue[pos] = -1
	for int(s.head) < len(s.queue) && !s.waiting(s.head) {
		s.head, s.headSince = s.head+1, s.now
	}
	return job
}

func (s *simulation) start(job int32) {
	s.starts++
	s.states[job].start = s.now
	s.predictor.started(job, s.now)
	s.free -= s.tasks[job].size
	s.expect(job, s.states[job].first, s.starts)
}

// expect enters a running job's prediction in the profile, and its next event
// in the event queue.
func (s *simulation) expect(job int32, prediction, order int64) {
	t, st := &s.tasks[job], &s.states[job]
	st.expected = st.start + prediction
	s.running.add(st.expected, t.size)
	if prediction <= t.run {
		s.events.Push(event{st.expected, order, job, expiry})
	} else {
		s.events.Push(event{st.start + t.run, order, job, completion})
	}
}

// expire corrects the prediction of a job that goes on. One that is done frees
// its processors now, although its completion comes later in the second.
func (s *simulation) expire(e event) {
	t, st := &s.tasks[e.job], &s.states[e.job]
	if elapsed := s.now - st.start; elapsed < t.run {
		s.running.add(st.expected, -t.size)
		s.expect(e.job, corrected(st.first, elapsed, t.request), e.order)
		return
	}
	s.release(e.job)
	e.what = completion
	s.events.Push(e)
}

// release frees the job's processors, unless that has been done.
func (s *simulation) release(job int32) {
	if st, size := &s.states[job], s.tasks[job].size; st.expected > 0 {
		s.running.add(st.expected, -size)
		s.free += size
		st.expected = 0
	}
}

// finish records a job that has ended after ran seconds of useful running.
func (s *simulation) finish(job int32, ran int64) {
	t, o := s.tasks[job], &s.result.Outcomes[job]
	o.Job, o.Size = s.logged(job), t.size
	o.Submit, o.Run = duration(t.submit), duration(t.run)
	o.Turnaround, o.Wait = duration(s.now-t.submit), duration(s.now-t.submit-ran)
	s.predictor.ended(job, s.now)
	s.finished++
}
