package backtest

import (
	"sublet/internal/model/regress"
)

// Jobs counts the times at which a job could have started, as published. A job
// is forecast busy if its chance of staying free is a half or less. The ratios
// need a Count above 0.
type Jobs struct{ Count, hits, critical, busy int }

func (j *Jobs) note(forecastBusy, busy bool) {
	j.add(Jobs{1, int(regress.Indicator(forecastBusy == busy)), int(regress.Indicator(busy && !forecastBusy)), int(regress.Indicator(busy))})
}

func (j *Jobs) add(o Jobs) {
	*j = Jobs{j.Count + o.Count, j.hits + o.hits, j.critical + o.critical, j.busy + o.busy}
}

// HitRatio returns the share of all jobs that were forecast rightly.
func (j Jobs) HitRatio() float64 { return float64(j.hits) / float64(j.Count) }

// Critical returns the share of all jobs that were forecast idle, and were busy.
func (j Jobs) Critical() float64 { return float64(j.critical) / float64(j.Count) }

// Usage returns the share of all jobs that were busy.
func (j Jobs) Usage() float64 { return float64(j.busy) / float64(j.Count) }
