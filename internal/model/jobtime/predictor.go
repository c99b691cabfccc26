// Package jobtime predicts how long a job will run.
//
// A Predictor lists candidates for a job's run time, most of them the run times
// of similar jobs. A small network, which learns from each job as it ends, says
// how far to trust each candidate. That makes a distribution, from which come the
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

// maxExamples bounds how many unfinished jobs keep their candidates to learn from.
const maxExamples = 1 << 16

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

// Submission stands for a job between its submission and its end.
type Submission struct {
	record
	prediction Prediction
	example    *example
}

// Predictor learns run times from the jobs that it is told of. Calls come in
// the order of time, and each takes a time that does not grow with the history.
// The same calls always give the same predictions.
type Predictor struct {
	history     history
	network     *network
	calibration calibration
	// waiting counts the submissions that hold an example.
	waiting int

	generator generator
	mixture   mixture
}

// NewPredictor returns a Predictor that has seen no job.
func NewPredictor() *Predictor {
	return &Predictor{history: newHistory(), network: newNetwork(), calibration: newCalibration()}
}

// Submit predicts a job at job.Submit. It reads only what is known by then:
// never the job's wait, run time, status or use of resources.
func (p *Predictor) Submit(job *workload.Job) (Prediction, *Submission) {
	submission := &Submission{record: p.history.describe(job)}
	r := &submission.record
	example := p.generator.generate(r)
	r.predicted, submission.prediction = p.predict(r, example.candidates, p.network.forward(example))
	if p.waiting < maxExamples {
		p.waiting++
		submission.example = example.clone()
	}
	r.user.submit(r)
	return submission.prediction, submission
}

// predict turns weighted candidates into a prediction, which it also gives in log time.
func (p *Predictor) predict(job *record, candidates []candidate, shares []weights) (float64, Prediction) {
	p.mixture.set(candidates, shares)
	low, high := p.mixture.quantile(p.calibration.share()), p.mixture.quantile(1-p.calibration.share())
	if job.limit > 0 {
		// A kernel knows nothing of the limit at which the site ends a job.
		high = min(high, candidates[len(candidates)-1].at+overrun)
	}
	if job.crashes().rejectsInstant() {
		// A crash may be in the interval, but has no say in the prediction.
		if first := slices.IndexFunc(candidates, func(g candidate) bool { return g.at > toLog(instantRun) }); first > 0 {
			p.mixture.set(candidates[first:], shares[first:])
		}
	}
	run := p.mixture.best()
	return run, Prediction{
		Run: fromLog(run), Low: fromLog(min(low, run)), High: fromLog(max(high, run)),
		Uncertain: job.application.count == 0,
	}
}

// overrun is how far past its longest candidate, in log time, a job with a limit may run.
const overrun = 0.05

// Start tells that a job left the queue. A caller that does not know may omit it.
func (p *Predictor) Start(submission *Submission, at time.Duration) {
	submission.started, submission.running = at, true
}

// End tells that a job ended at a time, after running for run. A run that is not
// positive means that it never ran, and status is as in workload.Job. Only
// a job's first end counts.
func (p *Predictor) End(submission *Submission, at, run time.Duration, status int) {
	if submission.done {
		return
	}
	counts := submission.end(at, run, status)
	example := submission.example
	if example != nil {
		submission.example = nil
		p.waiting--
	}
	if run <= 0 {
		return
	}
	p.calibration.observe(submission.prediction.Holds(run))
	if example != nil && counts {
		p.network.learn(example, submission.length)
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

// calibration sets how much of a distribution each end of an interval leaves out. It
// shrinks at each miss and grows at each hit, by steps that balance when the
// intervals hold Coverage of the jobs, whether or not the distributions are right.
type calibration struct {
	logShare float64
	seen     int
}

const (
	leastTail, mostTail = 1e-4, 0.45
	// The step starts large, so that a short log is served too.
	firstTailStep, lastTailStep = 0.3, 0.01
)

func newCalibration() calibration { return calibration{logShare: math.Log((1 - Coverage) / 2)} }

func (t *calibration) share() float64 { return math.Exp(t.logShare) }

func (t *calibration) observe(held bool) {
	step := max(lastTailStep, firstTailStep/math.Sqrt(1+float64(t.seen)/20))
	t.seen++
	if held {
		t.logShare += step * (1 - Coverage)
	} else {
		t.logShare -= step * Coverage
	}
	t.logShare = min(max(t.logShare, math.Log(leastTail)), math.Log(mostTail))
}
