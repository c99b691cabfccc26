package workload

import (
	"container/heap"
	"slices"
	"time"
)

// mostOverflow is the share of its jobs that may find the machine full, in a log
// whose submit times are taken to be start times.
const mostOverflow = 0.01

// machine is the jobs that are running, as a heap with the first to end on top.
type machine struct {
	running []tenancy
	free    int
}

type tenancy struct {
	end  time.Duration
	size int
}

func (m *machine) Len() int           { return len(m.running) }
func (m *machine) Less(i, j int) bool { return m.running[i].end < m.running[j].end }
func (m *machine) Swap(i, j int)      { m.running[i], m.running[j] = m.running[j], m.running[i] }
func (m *machine) Push(t any)         { m.running = append(m.running, t.(tenancy)) }

func (m *machine) Pop() any {
	last := m.running[len(m.running)-1]
	m.running = m.running[:len(m.running)-1]
	return last
}

func (m *machine) start(job *Job) {
	m.free -= job.Size()
	heap.Push(m, tenancy{job.Submit + job.Run, job.Size()})
}

func (m *machine) advance(now time.Duration) {
	for m.Len() > 0 && m.running[0].end <= now {
		m.free += heap.Pop(m).(tenancy).size
	}
}

func (l *Log) occupies(job *Job) bool { return job.Run > 0 && job.Size() > 0 && job.Size() <= l.Procs }

// findOverbooking tells whether the log's submit times are really start times: no
// job is said to have waited, and nearly all found room at once. If so it returns,
// for each day on which some did not, the most processors that were in use beyond
// the machine's. Otherwise, and for the baseline, it returns nil.
func (m *Model) findOverbooking() map[int]int {
	log := &m.real
	if m.method == Gaussian || log.Procs <= 0 || slices.ContainsFunc(log.Jobs, func(j Job) bool { return j.Wait > 0 }) {
		return nil
	}
	overbooked, overflows, busy := map[int]int{}, 0, machine{free: log.Procs}
	for i := range log.Jobs {
		if job := &log.Jobs[i]; log.occupies(job) {
			busy.advance(job.Submit)
			if busy.start(job); busy.free < 0 {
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

// holdForRoom delays each job until the machine has room for it, and drops those
// that are still held at the member's end. A day may be overbooked as far as its
// real day was.
func (d *drawing) holdForRoom(jobs []Job, calendar []int) []Job {
	sortBySubmit(jobs)
	busy, end := machine{free: d.real.Procs}, d.first+d.memberLength
	var held heldJobs
	for next := 0; next < len(jobs) || busy.Len() > 0; {
		var now time.Duration
		if next == len(jobs) || busy.Len() > 0 && busy.running[0].end <= jobs[next].Submit {
			now = busy.running[0].end
			busy.advance(now)
		} else {
			job := &jobs[next]
			if now, next = job.Submit, next+1; d.real.occupies(job) {
				held.add(d.real.ClassOf(job), job)
			}
		}
		extra := d.overbooked[calendar[min(d.dayOf(now), len(calendar)-1)]]
		for job := held.take(busy.free + extra); job != nil; job = held.take(busy.free + extra) {
			job.Submit = min(now, end)
			busy.start(job)
		}
	}
	return slices.DeleteFunc(jobs, func(j Job) bool { return j.Submit >= end })
}

// heldJobs is a queue for each class, so that a wide job does not hold up narrow ones.
type heldJobs []heldClass

type heldClass struct {
	class Class
	jobs  []*Job
}

func (h *heldJobs) add(class Class, job *Job) {
	i := slices.IndexFunc(*h, func(c heldClass) bool { return c.class == class })
	if i < 0 {
		i, *h = len(*h), append(*h, heldClass{class: class})
	}
	(*h)[i].jobs = append((*h)[i].jobs, job)
}

// take removes the oldest job that is first in its queue and fits, if there is one.
func (h heldJobs) take(free int) *Job {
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
