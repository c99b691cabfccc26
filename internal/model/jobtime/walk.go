package jobtime

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"sublet/internal/model/workload"
)

type happening int8

// Within one moment, submissions come first. So a job never sees its own end,
// nor that of another job in the same second, which may have come after it.
const (
	submitted happening = iota
	started
	ended
)

// happenings yields what became of each job, by its index, in the order of
// time, and for equal times in the order of the log.
func happenings(jobs []workload.Job) iter.Seq2[int, happening] {
	type event struct {
		at   time.Duration
		job  int32
		what happening
	}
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
	return func(yield func(int, happening) bool) {
		for _, e := range events {
			if !yield(int(e.job), e.what) {
				return
			}
		}
	}
}

// PredictLog returns a prediction for each job, made from what had happened
// before it was submitted. An unknown wait counts as 0. If progress is not nil,
// it is told how many jobs are done.
func PredictLog(jobs []workload.Job, progress func(done int)) []Prediction {
	predictor := NewPredictor()
	predictions, tickets := make([]Prediction, len(jobs)), make([]*Ticket, len(jobs))
	done := 0
	for i, what := range happenings(jobs) {
		switch job := &jobs[i]; what {
		case submitted:
			predictions[i], tickets[i] = predictor.Submit(job)
		case started:
			predictor.Start(tickets[i], job.Submit+max(0, job.Wait))
		case ended:
			predictor.EndWithStatus(tickets[i], job.End(), job.Run, job.Status)
			tickets[i] = nil
			if done++; progress != nil {
				progress(done)
			}
		}
	}
	return predictions
}
