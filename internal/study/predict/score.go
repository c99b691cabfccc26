package predict

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"sublet/internal/format/report"
	"sublet/internal/model/jobtime"
	"sublet/internal/model/workload"
)

// Mean is a running mean.
type Mean struct {
	count int
	sum   float64
}

func (m *Mean) add(x float64) { m.count, m.sum = m.count+1, m.sum+x }

// Value returns the mean, which is NaN if it is of nothing.
func (m Mean) Value() float64 { return m.sum / float64(m.count) }

// MarshalJSON writes the value, or null for a mean of nothing.
func (m Mean) MarshalJSON() ([]byte, error) {
	if m.count == 0 {
		return []byte("null"), nil
	}
	return json.Marshal(m.Value())
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// Report is how well a log's jobs were predicted. Its means are over the jobs that ran.
type Report struct {
	Jobs     int  `json:"jobs"`
	Ran      int  `json:"jobs_ran"`
	Accuracy Mean `json:"accuracy"`
	// LastTwo is the accuracy of the mean of the user's last two jobs, and Capped
	// of the same cut to the requested time.
	LastTwo Mean `json:"last_two_accuracy"`
	Capped  Mean `json:"last_two_capped_accuracy"`
	// Requested is the accuracy of the requested time, where there is one.
	WithRequest int  `json:"jobs_ran_with_request"`
	Requested   Mean `json:"requested_accuracy"`
	// Coverage, Below and Above are the shares of the jobs by where they fell
	// against their intervals.
	Coverage          Mean `json:"coverage"`
	Below             Mean `json:"below_interval"`
	Above             Mean `json:"above_interval"`
	Uncertain         int  `json:"jobs_uncertain"`
	UncertainAccuracy Mean `json:"uncertain_accuracy"`
}

// Score compares the predictions for a log's jobs with their run times.
func Score(jobs []workload.Job, predictions []jobtime.Prediction) Report {
	r := Report{Jobs: len(jobs)}
	for i, lastTwo := range meansOfLastTwo(jobs) {
		job, p := &jobs[i], predictions[i]
		if p.Uncertain {
			r.Uncertain++
		}
		if job.Run <= 0 {
			continue
		}
		r.Accuracy.add(jobtime.Accuracy(p.Run, job.Run))
		if p.Uncertain {
			r.UncertainAccuracy.add(jobtime.Accuracy(p.Run, job.Run))
		}
		r.Below.add(oneIf(job.Run < p.Low))
		r.Coverage.add(oneIf(p.Holds(job.Run)))
		r.Above.add(oneIf(job.Run > p.High))
		r.LastTwo.add(jobtime.Accuracy(lastTwo, job.Run))
		if job.RequestedTime > 0 {
			r.Requested.add(jobtime.Accuracy(job.RequestedTime, job.Run))
			lastTwo = min(lastTwo, job.RequestedTime)
		}
		r.Capped.add(jobtime.Accuracy(lastTwo, job.Run))
	}
	r.Ran, r.WithRequest = r.Accuracy.count, r.Requested.count
	return r
}

// meansOfLastTwo returns for each job the mean run time of the last two of its
// user's to have run and ended. With one it is that one's. With none it is the
// requested time, or else the run time of anyone's last job, or else a minute.
func meansOfLastTwo(jobs []workload.Job) []time.Duration {
	means, lastTwo, anyones := make([]time.Duration, len(jobs)), map[int][2]time.Duration{}, time.Minute
	for _, e := range eventsOf(jobs) {
		job := &jobs[e.job]
		last := lastTwo[job.User]
		switch {
		case e.what == submitted:
			means[e.job] = cmp.Or((last[0]+last[1])/2, max(0, job.RequestedTime), anyones)
		case e.what == ended && job.Run > 0:
			lastTwo[job.User], anyones = [2]time.Duration{job.Run, cmp.Or(last[0], job.Run)}, job.Run
		}
	}
	return means
}

// String describes the report for people.
func (r Report) String() string {
	if r.Ran == 0 {
		return fmt.Sprintf("Predicted %s. None has a run time, so there was nothing to learn from or to compare with.\n", report.Count(r.Jobs, "job"))
	}
	table := report.Table{{"Prediction", "Accuracy", "Over"}}
	add := func(name string, accuracy Mean) {
		table.Add(name, fmt.Sprintf("%.3f", accuracy.Value()), report.Count(accuracy.count, "job"))
	}
	add("sublet", r.Accuracy)
	add("mean of the user's last two jobs", r.LastTwo)
	if r.WithRequest > 0 {
		add("the same, cut to the requested time", r.Capped)
		add("the requested time", r.Requested)
	}
	var text report.Text
	text.Line("Predicted %s, and compared the %s that ran.\n", report.Count(r.Jobs, "job"), report.Count(r.Ran, "job"))
	text.Table(table)
	text.Line("\nThe 90%% intervals held %s of them; %s were shorter and %s longer.",
		report.Percent(r.Coverage.Value()), report.Percent(r.Below.Value()), report.Percent(r.Above.Value()))
	uncertain := report.Count(r.Uncertain, "job")
	if r.UncertainAccuracy.count > 0 {
		uncertain += fmt.Sprintf(", with an accuracy of %.3f", r.UncertainAccuracy.Value())
	}
	text.Line("Uncertain, because the application was new: %s.", uncertain)
	return text.String()
}
