package week

// Errors sums up chances against what happened. Its ratios need a Count above 0.
type Errors struct {
	Count                      int
	chances, outcomes, squares float64
}

// Note adds a chance, and its outcome of 0 or 1.
func (e *Errors) Note(chance, outcome float64) {
	e.add(Errors{1, chance, outcome, (chance - outcome) * (chance - outcome)})
}

func (e *Errors) add(o Errors) {
	*e = Errors{e.Count + o.Count, e.chances + o.chances, e.outcomes + o.outcomes, e.squares + o.squares}
}

// Brier returns the mean squared difference between chance and outcome.
func (e Errors) Brier() float64 { return e.squares / float64(e.Count) }

// Forecast returns the mean chance.
func (e Errors) Forecast() float64 { return e.chances / float64(e.Count) }

// Observed returns the share that came true.
func (e Errors) Observed() float64 { return e.outcomes / float64(e.Count) }

// Calibration sorts chances into tenths.
type Calibration [10]Errors

// Note adds a chance to its tenth, with its outcome of 0 or 1.
func (c *Calibration) Note(chance, outcome float64) {
	c[min(int(chance*10), 9)].Note(chance, outcome)
}

func (c *Calibration) add(other *Calibration) {
	for i := range c {
		c[i].add(other[i])
	}
}

// Total returns the errors of all tenths together.
func (c *Calibration) Total() (total Errors) {
	for _, tenth := range c {
		total.add(tenth)
	}
	return total
}

// Jobs counts the times at which a job could have started, as published. A job
// is forecast busy if its chance of staying free is a half or less. The ratios
// need a Count above 0.
type Jobs struct{ Count, hits, critical, busy int }

func (j *Jobs) note(forecastBusy, busy bool) {
	j.add(Jobs{1, int(symbol(forecastBusy == busy)), int(symbol(busy && !forecastBusy)), int(symbol(busy))})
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
