package synth

import (
	"slices"
	"time"

	"sublet/internal/model/pqueue"
	"sublet/internal/model/workload"
)

// mostOverflow is the share of its jobs that may find the machine full, in a log
// whose submit times are taken to be start times.
const mostOverflow = 0.01

// cluster is the jobs that are running, and the processors that they leave free.
type cluster struct {
	running pqueue.Queue[allocation]
	free    int
}

// allocation is the processors that a job holds until it ends.
type allocation struct {
	end  time.Duration
	size int
}

func (a allocation) Before(other allocation) bool { return a.end < other.end }

func (c *cluster) start(job *workload.Job) {
	c.free -= job.Size()
	c.running.Push(allocation{job.Submit + job.Run, job.Size()})
}

func (c *cluster) advance(now time.Duration) {
	for len(c.running) > 0 && c.running[0].end <= now {
		c.free += c.running.Pop().size
	}
}

// occupies reports whether a job holds some of the processors for some time.
func (m *Model) occupies(job *workload.Job) bool {
	return job.Run > 0 && job.Size() > 0 && job.Size() <= m.real.Procs
}

// findOverbooking tells whether the log's submit times are really start times: no
// job is said to have waited, and nearly all found room at once. If so it returns,
// for each day on which some did not, the most processors that were in use beyond
// the machine's. Otherwise, and for the baseline, it returns nil.
func (m *Model) findOverbooking() map[int]int {
	log := &m.real
	if m.method == Gaussian || log.Procs <= 0 || slices.ContainsFunc(log.Jobs, func(j workload.Job) bool { return j.Wait > 0 }) {
		return nil
	}
	overbooked, overflows, busy := map[int]int{}, 0, cluster{free: log.Procs}
	for i := range log.Jobs {
		if job := &log.Jobs[i]; m.occupies(job) {
			busy.advance(job.Submit)
			busy.start(job)
			if busy.free < 0 {
				today := m.dayOf(job.Submit)
				overbooked[today], overflows = max(overbooked[today], -busy.free), overflows+1
			}
		}
	}
	if float64(overflows) > mostOverflow*float64(len(log.Jobs)) {
		return nil
	}
	return overbooked
}

// Unqueued reports whether the log shows jobs only once there was room for them.
// Its members are then logged in the same way.
func (m *Model) Unqueued() bool { return m.overbooked != nil }

// holdUntilFree delays each job until the machine has room for it, and drops those
// that are still held at the member's end. A day may be overbooked as far as its
// real day was.
func (s *sampler) holdUntilFree(jobs []workload.Job, calendar []int) []workload.Job {
	sortBySubmit(jobs)
	busy, end := cluster{free: s.real.Procs}, s.first+s.memberLength
	var held heldJobs
	for next := 0; next < len(jobs) || len(busy.running) > 0; {
		var now time.Duration
		if next == len(jobs) || len(busy.running) > 0 && busy.running[0].end <= jobs[next].Submit {
			now = busy.running[0].end
			busy.advance(now)
		} else {
			job := &jobs[next]
			now, next = job.Submit, next+1
			if s.occupies(job) {
				held.add(ClassOf(&s.real, job), job)
			}
		}
		extra := s.overbooked[calendar[min(s.dayOf(now), len(calendar)-1)]]
		for job := held.take(busy.free + extra); job != nil; job = held.take(busy.free + extra) {
			job.Submit = min(now, end)
			busy.start(job)
		}
	}
	return slices.DeleteFunc(jobs, func(j workload.Job) bool { return j.Submit >= end })
}

// heldJobs is a queue for each class, so that a wide job does not hold up narrow ones.
type heldJobs []heldClass

type heldClass struct {
	class Class
	jobs  []*workload.Job
}

func (h *heldJobs) add(class Class, job *workload.Job) {
	i := slices.IndexFunc(*h, func(c heldClass) bool { return c.class == class })
	if i < 0 {
		i, *h = len(*h), append(*h, heldClass{class: class})
	}
	(*h)[i].jobs = append((*h)[i].jobs, job)
}

// take removes the oldest job that is first in its queue and fits, if there is one.
func (h heldJobs) take(free int) *workload.Job {
	var oldest *heldClass
	for i := range h {
		if c := &h[i]; len(c.jobs) > 0 && c.jobs[0].Size() <= free && (oldest == nil || c.jobs[0].Submit < oldest.jobs[0].Submit) {
			oldest = c
		}
	}
	if oldest == nil {
		return nil
	}
	job := oldest.jobs[0]
	oldest.jobs = oldest.jobs[1:]
	return job
}
