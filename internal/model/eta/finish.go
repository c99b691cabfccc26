package eta

import (
	"fmt"
	"slices"
	"time"

	"sublet/internal/model/pqueue"
	"sublet/internal/model/timeline"
)

// Resources is what a job needs, or what a machine has. A job always needs one slot, and
// a machine has no limit on what it gives as zero.
type Resources struct {
	Slots, Cores, GPUs int
	Memory             int64
}

func (r Resources) plus(times int, other Resources) Resources {
	return Resources{r.Slots + times, r.Cores + times*other.Cores, r.GPUs + times*other.GPUs, r.Memory + int64(times)*other.Memory}
}

func (r Resources) within(limit Resources) bool {
	fits := func(used, limit int64) bool { return limit == 0 || used <= limit }
	return fits(int64(r.Slots), int64(limit.Slots)) && fits(int64(r.Cores), int64(limit.Cores)) &&
		fits(int64(r.GPUs), int64(limit.GPUs)) && fits(r.Memory, limit.Memory)
}

// Finish is when a queue should be done.
type Finish struct {
	// At is as likely too early as too late. It is zero if no job's time is known, or no end
	// is in sight.
	At time.Time
	// Earliest and Latest are the ends in all but the best and the worst tenth of the
	// outlook. Latest is zero if no end is in sight then.
	Earliest, Latest time.Time
	// Work is how long the machine must be lent.
	Work time.Duration
	// Unknown counts the jobs with no estimate, each of which is taken to be like the others.
	Unknown int
	// Guess is as in the Outlook.
	Guess bool
}

// Finish forecasts the end of some jobs, which are in the order in which they would start.
func (r *Runs) Finish(jobs []Job, capacity Resources, outlook Outlook) Finish {
	lengths, unknown := r.timeLeft(jobs)
	f := Finish{Unknown: unknown, Guess: outlook.Guess}
	if unknown == len(jobs) {
		return f
	}
	f.Work = makespan(jobs, lengths, capacity)
	if ends := outlook.ends(f.Work, restartsOf(jobs, lengths)); len(ends) > 0 {
		f.Earliest, f.At, f.Latest = ends[len(ends)/10], ends[len(ends)/2], ends[len(ends)-1-len(ends)/10]
	}
	return f
}

// timeLeft returns how much longer each job should run.
func (r *Runs) timeLeft(jobs []Job) (lengths []time.Duration, unknown int) {
	var sum float64
	lengths = make([]time.Duration, len(jobs))
	for i, job := range jobs {
		if e := r.Expect(job); e.Run > 0 {
			lengths[i] = max(e.Mean-job.Ran, time.Millisecond)
			sum += float64(e.Mean)
		} else {
			unknown++
		}
	}
	for i, job := range jobs {
		if lengths[i] == 0 && unknown < len(jobs) {
			// A job that has outrun all that is known may well go on for half as long again.
			lengths[i] = max(time.Duration(sum/float64(len(jobs)-unknown))-job.Ran, job.Ran/2)
		}
	}
	return lengths, unknown
}

// restarts describes the jobs that cannot be frozen.
type restarts struct {
	// share is their part of all running time, and length is how long one runs.
	share  float64
	length time.Duration
}

func restartsOf(jobs []Job, lengths []time.Duration) restarts {
	var all, theirs, count float64
	for i, job := range jobs {
		all += float64(lengths[i])
		if job.Restarts {
			theirs, count = theirs+float64(lengths[i]), count+1
		}
	}
	if theirs == 0 {
		return restarts{}
	}
	return restarts{theirs / all, time.Duration(theirs / count)}
}

// lost returns the part of a lease that goes to runs which its end cuts short. A job that
// outlasts a night is taken to be one that saves its work.
func (r restarts) lost(lease time.Duration) time.Duration {
	if r.length <= 0 || r.length > longestWait {
		return 0
	}
	return time.Duration(r.share * float64(lease%r.length))
}

// turn is a job's place in a queue that is ordered by a time, and then by position.
type turn struct {
	at  time.Duration
	job int
}

func (t turn) Before(other turn) bool {
	return t.at < other.at || t.at == other.at && t.job < other.job
}

// forever bounds a sum of running times, which could otherwise overflow.
const forever = 100 * 365 * timeline.Day

// makespan returns how long the jobs take on a machine that is lent throughout. Whenever
// there is room, the first job that waits for no other and fits is started.
func makespan(jobs []Job, lengths []time.Duration, capacity Resources) (now time.Duration) {
	var (
		waitsFor, followers = dependencies(jobs)
		ready               readyJobs
		running             pqueue.Queue[turn]
		used                Resources
	)
	for i, job := range jobs {
		if waitsFor[i] == 0 {
			ready.add(i, job.Needs)
		}
	}
	fits := func(needs Resources) bool { return len(running) == 0 || used.plus(1, needs).within(capacity) }
	for {
		for i, found := ready.take(fits); found; i, found = ready.take(fits) {
			used = used.plus(1, jobs[i].Needs)
			running.Push(turn{min(now+min(lengths[i], forever), forever), i})
		}
		if len(running) == 0 {
			return now
		}
		ended := running.Pop()
		now, used = ended.at, used.plus(-1, jobs[ended.job].Needs)
		for _, i := range followers[jobs[ended.job].ID] {
			if waitsFor[i]--; waitsFor[i] == 0 {
				ready.add(i, jobs[i].Needs)
			}
		}
	}
}

// dependencies counts the jobs that each waits for, and lists those that wait for each id.
// An id that is not among the jobs has ended already.
func dependencies(jobs []Job) (waitsFor []int, followers map[int64][]int) {
	waitsFor, followers = make([]int, len(jobs)), map[int64][]int{}
	for i, job := range jobs {
		for _, id := range job.After {
			followers[id] = append(followers[id], i)
		}
	}
	for _, job := range jobs {
		for _, i := range followers[job.ID] {
			waitsFor[i]++
		}
	}
	return waitsFor, followers
}

// readyJobs are those that wait only for room. They are kept by what they need, so that
// finding one that fits does not pass all those that do not.
type readyJobs []readyClass

type readyClass struct {
	needs Resources
	jobs  pqueue.Queue[turn]
}

// mostClasses bounds the search. Further kinds of need are taken for the last.
const mostClasses = 64

func (r *readyJobs) add(job int, needs Resources) {
	i := slices.IndexFunc(*r, func(c readyClass) bool { return c.needs == needs })
	if i < 0 && len(*r) < mostClasses {
		*r = append(*r, readyClass{needs: needs})
	}
	if i < 0 {
		i = len(*r) - 1
	}
	(*r)[i].jobs.Push(turn{job: job})
}

func (r readyJobs) take(fits func(Resources) bool) (job int, found bool) {
	var first *readyClass
	for i := range r {
		if c := &r[i]; len(c.jobs) > 0 && (first == nil || c.jobs[0].Before(first.jobs[0])) && fits(c.needs) {
			first = c
		}
	}
	if first == nil {
		return 0, false
	}
	return first.jobs.Pop().job, true
}

// Say words the forecast in a sentence or two, for someone who reads it at now.
func (f Finish) Say(now time.Time, zone *time.Location) string {
	if f.Work == 0 {
		return "When the queue will be done is not known until one of its jobs, or one like them, has succeeded."
	}
	work := timeline.SayDuration(max(f.Work, time.Second))
	if f.At.IsZero() {
		return "The queue needs the machine for " + work + ", and no such time is in sight."
	}
	text := fmt.Sprintf("The queue needs the machine for %s, and should be done at about %s", work, timeline.SayTime(f.At, now, zone))
	if f.Latest.Sub(f.At) > max(time.Hour, f.At.Sub(now)/5) {
		text += ", or as late as " + timeline.SayTime(f.Latest, now, zone)
	}
	if f.Guess {
		text += "; your habits are not known yet"
	}
	if f.Unknown > 0 {
		text += fmt.Sprintf("; the time of %d of its jobs is a guess", f.Unknown)
	}
	return text + "."
}
