// Package predict runs the run-time predictor through a job log, and scores it
// against simple baselines.
package predict

import (
	"cmp"
	"slices"
	"time"

	"sublet/internal/model/jobtime"
	"sublet/internal/model/workload"
)

// eventType orders the events of one moment. Submissions come first, so a job never
// sees its own end, nor that of another job in the same second, which may have come
// after it.
type eventType int8

const (
	submitted eventType = iota
	started
	ended
)

// event is something that happens to the job at an index of the log.
type event struct {
	at   time.Duration
	job  int32
	what eventType
}

// eventsOf returns the jobs' events in the order of time, and for equal times in the
// order of the log.
func eventsOf(jobs []workload.Job) []event {
	events := make([]event, 0, 3*len(jobs))
	for i := range jobs {
		job := &jobs[i]
		events = append(events, event{job.Submit, int32(i), submitted},
			event{job.Submit + max(0, job.Wait), int32(i), started}, event{job.End(), int32(i), ended})
	}
	slices.SortFunc(events, func(a, b event) int {
		if a.at != b.at {
			return cmp.Compare(a.at, b.at)
		}
		return cmp.Or(cmp.Compare(a.what, b.what), cmp.Compare(a.job, b.job))
	})
	return events
}

// Log returns a prediction for each job, made from what had happened before it was
// submitted. An unknown wait counts as 0. progress may be nil.
func Log(jobs []workload.Job, progress func(done, total int64)) []jobtime.Prediction {
	predictor := jobtime.NewPredictor()
	predictions, submissions := make([]jobtime.Prediction, len(jobs)), make([]*jobtime.Submission, len(jobs))
	var done int64
	for _, e := range eventsOf(jobs) {
		job := &jobs[e.job]
		switch e.what {
		case submitted:
			predictions[e.job], submissions[e.job] = predictor.Submit(job)
		case started:
			predictor.Start(submissions[e.job], e.at)
		case ended:
			predictor.End(submissions[e.job], e.at, job.Run, job.Status)
			submissions[e.job] = nil
			done++
			if progress != nil {
				progress(done, int64(len(jobs)))
			}
		}
	}
	return predictions
}
