package eta

import (
	"slices"
	"time"

	"sublet/internal/model/pqueue"
	"sublet/internal/model/queue"
	"sublet/internal/model/timeline"
)

const (
	// forever bounds a sum of running times, which could otherwise overflow.
	forever = 100 * 365 * timeline.Day
	// lookAhead is how many of the ready jobs are tried for one that fits.
	lookAhead = 32
)

// position is a job's index in the order of starting.
type position int

func (p position) Before(other position) bool { return p < other }

// ending is when a running job will end.
type ending struct {
	at  time.Duration
	job position
}

func (e ending) Before(other ending) bool { return e.at < other.at }

// schedule plays a queue through on a machine that is lent throughout.
type schedule struct {
	jobs     []Job
	lengths  []time.Duration
	capacity queue.Capacity

	now     time.Duration
	running pqueue.Queue[ending]
	// first holds the first of the ready jobs in order, and rest the others.
	first []position
	rest  pqueue.Queue[position]
	// needs is scratch space.
	needs []queue.Needs
}

// makespan returns how long the jobs take, if they are started by the queue's own rule.
func makespan(jobs []Job, lengths []time.Duration, capacity queue.Capacity) time.Duration {
	s := schedule{jobs: jobs, lengths: lengths, capacity: capacity}
	waitsFor, followers := dependencies(jobs)
	for i := range jobs {
		if waitsFor[i] == 0 {
			s.rest.Push(position(i))
		}
	}
	for s.fill(); len(s.running) > 0; s.fill() {
		ended := s.running.Pop()
		s.now = ended.at
		for _, i := range followers[jobs[ended.job].ID] {
			waitsFor[i]--
			if waitsFor[i] == 0 {
				s.rest.Push(i)
			}
		}
	}
	return s.now
}

// fill starts jobs until none fits. One that would not fit an empty machine is dropped.
func (s *schedule) fill() {
	for s.lineUp(); len(s.first) > 0; s.lineUp() {
		s.needs = s.needs[:0]
		for _, e := range s.running {
			s.needs = append(s.needs, s.jobs[e.job].Needs)
		}
		for _, i := range s.first {
			s.needs = append(s.needs, s.jobs[i].Needs)
		}
		picked := s.capacity.Pick(s.needs[:len(s.running)], s.needs[len(s.running):])
		for _, n := range slices.Backward(picked) {
			s.running.Push(ending{min(s.now+min(s.lengths[s.first[n]], forever), forever), s.first[n]})
			s.first = slices.Delete(s.first, n, n+1)
		}
		if len(s.running) == 0 {
			s.first = s.first[:0]
		} else if len(picked) < lookAhead {
			return
		}
	}
}

func (s *schedule) lineUp() {
	for len(s.rest) > 0 && (len(s.first) < lookAhead || s.rest[0] < s.first[lookAhead-1]) {
		next := s.rest.Pop()
		at, _ := slices.BinarySearch(s.first, next)
		if s.first = slices.Insert(s.first, at, next); len(s.first) > lookAhead {
			s.rest.Push(s.first[lookAhead])
			s.first = s.first[:lookAhead]
		}
	}
}

// dependencies counts the jobs that each waits for, and lists those that wait for each id.
// An id that is not among the jobs has ended already.
func dependencies(jobs []Job) (waitsFor []int, followers map[queue.ID][]position) {
	waitsFor, followers = make([]int, len(jobs)), map[queue.ID][]position{}
	for i, job := range jobs {
		for _, id := range job.After {
			followers[id] = append(followers[id], position(i))
		}
	}
	for _, job := range jobs {
		for _, i := range followers[job.ID] {
			waitsFor[i]++
		}
	}
	return waitsFor, followers
}
