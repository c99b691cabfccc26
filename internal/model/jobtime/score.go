package jobtime

import (
	"cmp"
	"time"

	"sublet/internal/model/workload"
)

// Accuracy is the lesser of two positive times over the greater.
func Accuracy(predicted, actual time.Duration) float64 {
	return float64(min(predicted, actual)) / float64(max(predicted, actual))
}

// Mean is a mean that is gathered one value at a time.
type Mean struct {
	Count int
	sum   float64
}

func (m *Mean) add(x float64) { m.Count, m.sum = m.Count+1, m.sum+x }

// Value returns the mean, or nil if it is of nothing.
func (m Mean) Value() *float64 {
	if m.Count == 0 {
		return nil
	}
	return new(m.sum / float64(m.Count))
}

// Score is how well a log's jobs were predicted. Only those that ran count.
type Score struct {
	// Accuracy is the predictions'. Uncertain is that of the ones so marked.
	Accuracy, Uncertain Mean
	// LastTwo is the accuracy of the mean of the user's last two jobs, and Capped
	// of the same cut to the requested time.
	LastTwo, Capped Mean
	// Requested is the accuracy of the requested time, where there is one.
	Requested Mean
	// Below, Held and Above are the shares of the jobs by where they fell
	// against their intervals.
	Below, Held, Above Mean
}

// ScoreLog compares the predictions for a log's jobs with their run times.
func ScoreLog(jobs []workload.Job, predictions []Prediction) Score {
	var s Score
	for i, lastTwo := range meansOfLastTwo(jobs) {
		job, p := &jobs[i], predictions[i]
		if job.Run <= 0 {
			continue
		}
		s.Accuracy.add(Accuracy(p.Run, job.Run))
		if p.Uncertain {
			s.Uncertain.add(Accuracy(p.Run, job.Run))
		}
		s.Below.add(oneIf(job.Run < p.Low))
		s.Held.add(oneIf(p.Holds(job.Run)))
		s.Above.add(oneIf(job.Run > p.High))
		s.LastTwo.add(Accuracy(lastTwo, job.Run))
		if job.RequestedTime > 0 {
			s.Requested.add(Accuracy(job.RequestedTime, job.Run))
			lastTwo = min(lastTwo, job.RequestedTime)
		}
		s.Capped.add(Accuracy(lastTwo, job.Run))
	}
	return s
}

// meansOfLastTwo returns for each job the mean run time of the last two of its
// user's to have run and ended. With one it is that one's. With none it is the
// requested time, or else the run time of anyone's last job, or else a minute.
func meansOfLastTwo(jobs []workload.Job) []time.Duration {
	means, lastTwo, anyones := make([]time.Duration, len(jobs)), map[int][2]time.Duration{}, time.Minute
	for i, what := range happenings(jobs) {
		job := &jobs[i]
		last := lastTwo[job.User]
		switch {
		case what == submitted:
			means[i] = cmp.Or((last[0]+last[1])/2, max(0, job.RequestedTime), anyones)
		case what == ended && job.Run > 0:
			lastTwo[job.User], anyones = [2]time.Duration{job.Run, cmp.Or(last[0], job.Run)}, job.Run
		}
	}
	return means
}
