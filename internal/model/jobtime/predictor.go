// Package jobtime predicts how long a job will run.
//
// A Predictor gathers guesses at a job's run time, most of them the run times
// of similar jobs. A small network, which learns from each job as it ends, says
// how far to trust each guess. That makes a distribution, from which come the
// prediction and its interval.
package jobtime

import (
	"math"
	"slices"
	"time"

	"sublet/internal/model/workload"
)

// Coverage is the share of jobs that an interval is meant to hold.
const Coverage = 0.9

// maxLessons bounds how many unfinished jobs keep their guesses to learn from.
const maxLessons = 1 << 16

// Prediction is a run time and its 90% interval. 0 < Low <= Run <= High. Any of
// them may exceed the requested time where the site has let jobs overrun.
type Prediction struct {
	Run, Low, High time.Duration
	// Uncertain says that no job of this application has ended yet. If the job
	// names no application, that is no job of this user's.
	Uncertain bool
}

// Holds reports whether a run time lies in the interval.
func (p Prediction) Holds(run time.Duration) bool { return p.Low <= run && run <= p.High }

// Ticket stands for a job between its submission and its end.
type Ticket struct {
	record
	prediction Prediction
	lesson     *lesson
}

// Predictor learns run times from the jobs that it is told of. Calls come in
// the order of time, and each takes a time that does not grow with the history.
// The same calls always give the same predictions.
type Predictor struct {
	history history
	network *network
	tails   tails
	// waiting counts the tickets that hold a lesson.
	waiting int

	guesser guesser
	mixture mixture
}

// NewPredictor returns a Predictor that has seen no job.
func NewPredictor() *Predictor {
	return &Predictor{history: newHistory(), network: newNetwork(), tails: newTails()}
}

// Submit predicts a job at job.Submit. It reads only what is known by then:
// never the job's wait, run time, status or use of resources.
func (p *Predictor) Submit(job *workload.Job) (Prediction, *Ticket) {
	ticket := &Ticket{record: p.history.describe(job)}
	r := &ticket.record
	lesson := p.guesser.gather(r)
	r.predicted, ticket.prediction = p.conclude(r, lesson.guesses, p.network.weigh(lesson))
	if p.waiting < maxLessons {
		p.waiting++
		ticket.lesson = lesson.clone()
	}
	r.user.submit(r)
	return ticket.prediction, ticket
}

// conclude turns weighted guesses into a prediction, which it also gives in log time.
func (p *Predictor) conclude(job *record, guesses []guess, shares []weights) (float64, Prediction) {
	p.mixture.set(guesses, shares)
	low, high := p.mixture.quantile(p.tails.share()), p.mixture.quantile(1-p.tails.share())
	if job.limit > 0 {
		// A kernel knows nothing of the limit at which the site ends a job.
		high = min(high, guesses[len(guesses)-1].at+overrun)
	}
	if job.crashes().suspect() {
		// A crash may be in the interval, but has no say in the prediction.
		if first := slices.IndexFunc(guesses, func(g guess) bool { return g.at > toLog(instant) }); first > 0 {
			p.mixture.set(guesses[first:], shares[first:])
		}
	}
	run := p.mixture.best()
	return run, Prediction{
		Run: fromLog(run), Low: fromLog(min(low, run)), High: fromLog(max(high, run)),
		Uncertain: job.application.count == 0,
	}
}

// overrun is how far past its longest guess, in log time, a job with a limit may run.
const overrun = 0.05

// Start tells that a job left the queue. A caller that does not know may omit it.
func (p *Predictor) Start(ticket *Ticket, at time.Duration) {
	ticket.started, ticket.running = at, true
}

// End tells that a job ended at a time, after running for run. A run that is
// not positive means that it never ran.
func (p *Predictor) End(ticket *Ticket, at, run time.Duration) {
	p.EndWithStatus(ticket, at, run, workload.Unknown)
}

// EndWithStatus is End for a caller that knows the job's status, as the
// Standard Workload Format numbers it. Only a ticket's first end counts.
func (p *Predictor) EndWithStatus(ticket *Ticket, at, run time.Duration, status int) {
	if ticket.over {
		return
	}
	counts := ticket.end(at, run, status)
	lesson := ticket.lesson
	if ticket.lesson = nil; lesson != nil {
		p.waiting--
	}
	if run <= 0 {
		return
	}
	p.tails.observe(ticket.prediction.Holds(run))
	if lesson != nil && counts {
		p.network.learn(lesson, ticket.length)
	}
}

// The model works in the logarithm of seconds, within these bounds.
const (
	shortest = time.Millisecond
	longest  = 90 * 365 * 24 * time.Hour
)

func toLog(d time.Duration) float64 { return math.Log(max(d, shortest).Seconds()) }

func fromLog(x float64) time.Duration {
	seconds := min(max(math.Exp(x), shortest.Seconds()), longest.Seconds())
	return time.Duration(math.Round(seconds*1e3)) * time.Millisecond
}
