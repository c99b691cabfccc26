package backtest

import (
	"sublet/internal/model/regress"
)

// Jobs counts the times at which a job could have started, as published. A job
// is forecast busy if its chance of staying free is a half or less. A hit was
// forecast rightly, and a critical failure was forecast idle and was busy.
type Jobs struct{ Count, hits, critical, busy int }

func (j *Jobs) note(forecastBusy, busy bool) {
	j.add(Jobs{1, int(regress.Indicator(forecastBusy == busy)), int(regress.Indicator(busy && !forecastBusy)), int(regress.Indicator(busy))})
}

func (j *Jobs) add(o Jobs) {
	*j = Jobs{j.Count + o.Count, j.hits + o.hits, j.critical + o.critical, j.busy + o.busy}
}
