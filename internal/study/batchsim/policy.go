package batchsim

import (
	"math"
	"time"

	"sublet/internal/model/jobtime"
)

// Policy is a way to schedule a cluster.
type Policy string

const (
	// FCFS starts jobs strictly in order of arrival.
	FCFS Policy = "fcfs"
	// EASY lets later jobs go first if, by their requested times, they do not
	// delay the oldest.
	EASY Policy = "easy"
	// EASYPlusPlus backfills the shortest job first, and expects of each job the
	// mean run time of its user's last two.
	EASYPlusPlus Policy = "easy++"
	// Predicted backfills the shortest job first by sublet's own predictions, and
	// keeps wrong ones from starving the oldest job.
	Predicted Policy = "predicted"
)

// Policies lists every policy, from the simplest.
func Policies() []Policy { return []Policy{FCFS, EASY, EASYPlusPlus, Predicted} }

// predictor says how long jobs will run. It learns of each job's submission,
// start and end when the simulated cluster would. A job is its index in a batch.
type predictor interface {
	// predict gives the run time by which the job is backfilled, and the one
	// that is expected of it once it runs.
	predict(job int32) (optimistic, expected int64)
	started(job int32, now int64)
	ended(job int32, now int64)
}

func (p Policy) newPredictor(b *Batch) predictor {
	switch p {
	case EASYPlusPlus:
		return lastTwo{asRequested{b}, map[int][2]int64{}}
	case Predicted:
		return learned{b, jobtime.NewPredictor(), make([]*jobtime.Submission, len(b.tasks))}
	default:
		return asRequested{b}
	}
}

type asRequested struct{ *Batch }

func (a asRequested) predict(job int32) (optimistic, expected int64) {
	return a.tasks[job].request, a.tasks[job].request
}

func (asRequested) started(int32, int64) {}
func (asRequested) ended(int32, int64)   {}

// lastTwo is the predictor of Tsafrir, Etsion and Feitelson.
type lastTwo struct {
	asRequested
	// runs holds each user's latest run times, the older first. Jobs with no
	// user count as one user's.
	runs map[int][2]int64
}

func (l lastTwo) predict(job int32) (optimistic, expected int64) {
	if runs := l.runs[l.logged(job).User]; runs[0] > 0 {
		mean := (runs[0] + runs[1]) / 2
		return mean, mean
	}
	return l.asRequested.predict(job)
}

func (l lastTwo) ended(job int32, _ int64) {
	user := l.logged(job).User
	l.runs[user] = [2]int64{l.runs[user][1], l.tasks[job].run}
}

// learned is sublet's own predictor, which starts each simulation knowing nothing.
type learned struct {
	*Batch
	model       *jobtime.Predictor
	submissions []*jobtime.Submission
}

// predict backfills by the geometric mean of the prediction and its interval's lower
// end. Slowdown divides by run time, so holding back a job that proves short
// costs far more than backfilling one that proves long.
func (l learned) predict(job int32) (optimistic, expected int64) {
	var p jobtime.Prediction
	p, l.submissions[job] = l.model.Submit(l.logged(job))
	return int64(math.Sqrt(p.Low.Seconds() * p.Run.Seconds())), seconds(p.Run)
}

func (l learned) started(job int32, now int64) { l.model.Start(l.submissions[job], duration(now)) }

func (l learned) ended(job int32, now int64) {
	l.model.End(l.submissions[job], duration(now), duration(l.tasks[job].run), l.logged(job).Status)
	l.submissions[job] = nil
}

// corrections are what is added to a job's first prediction, each time that the
// job outlives the current one.
var corrections = [...]time.Duration{
	time.Minute, 5 * time.Minute, 15 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 5 * time.Hour, 10 * time.Hour, 20 * time.Hour, 50 * time.Hour, 100 * time.Hour,
}

// corrected returns the prediction for a job that has run for elapsed seconds
// and goes on. After the last step it is the request.
func corrected(first, elapsed, request int64) int64 {
	for _, step := range corrections {
		if next := first + int64(step/time.Second); next > elapsed {
			return min(next, request)
		}
	}
	return request
}

// longestAtHead is the seconds after which the head of the queue is starving.
const longestAtHead = 24 * 60 * 60

// pass starts jobs from the head of the queue while they fit, and then backfills
// around a reservation for the first that does not.
func (s *simulation) pass() {
	for int(s.head) < len(s.queue) && s.tasks[s.queue[s.head]].size <= s.free {
		s.start(s.dequeue(s.head))
	}
	if s.backfill == nil || s.free == 0 || int(s.head) == len(s.queue) {
		return
	}
	shadow, extra := s.running.reserve(s.tasks[s.queue[s.head]].size - s.free)
	queued := s.backfill
	if s.starving() {
		queued = s.requests
	}
	// Free and extra processors only fall during a pass, so a job that was
	// passed over stays so. Taking the best candidate again and again is
	// therefore the same as looking at each job once.
	for {
		pos, inTime := s.candidate(queued, shadow-s.now, min(extra, s.free))
		if pos == noPosition {
			return
		}
		job := s.dequeue(pos)
		if !inTime {
			extra -= s.tasks[job].size
		}
		s.start(job)
	}
}

// starving reports whether optimistic backfilling has kept one job at the head of
// the queue for so long that others may pass it only by their requested times.
// The published policies have no such rule.
func (s *simulation) starving() bool {
	return s.policy == Predicted && s.now-s.headSince > longestAtHead
}

// candidate returns the next job to backfill: one that fits now and is in time,
// since it should end within the window, or one that needs no more than the
// spare processors.
func (s *simulation) candidate(queued *index, window int64, spare int) (pos position, inTime bool) {
	if s.policy == EASY {
		short, small := queued.oldest(s.free, window), queued.oldest(spare, never)
		return min(short, small), short <= small
	}
	if shortest, prediction := queued.least(s.free); prediction <= window {
		return shortest, true
	}
	pos, _ = queued.least(spare)
	return pos, false
}
