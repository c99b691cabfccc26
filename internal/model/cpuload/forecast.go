package cpuload

import (
	"math"
	"slices"
	"time"

	"sublet/internal/model/timeline"
)

// Method is a way to forecast the mean load over a job's length.
type Method int

// The methods. Blend weighs all those before it by their recent errors.
const (
	// LastSample expects the load to stay as it is.
	LastSample Method = iota
	// LastHour and LastDay are the means up to the last sample.
	LastHour
	LastDay
	// TimeOfDay is the median, over seven earlier days, of the mean load in the
	// same hours. With no earlier day it is LastDay.
	TimeOfDay
	// TimeOfDayNow is TimeOfDay plus how unusual the last hour was.
	TimeOfDayNow
	Blend
	Methods
)

func (m Method) String() string {
	return [...]string{"last_sample", "last_hour", "last_day", "time_of_day", "time_of_day_now", "blend"}[m]
}

const (
	earlierDays = 7
	// trialStep is the least time between two forecasts of a walk.
	trialStep = 30 * time.Minute
	// errorDecay is the weight that old errors keep at each trial, so a method is
	// judged by about its last two days.
	errorDecay = 0.99
	// errorExponent makes a method with twice the error count a sixteenth as much.
	errorExponent = 4
)

// Forecast is each method's figure for one job.
type Forecast struct {
	Load [Methods]float64
	// Days counts the earlier days behind TimeOfDay.
	Days int
}

// Trial is a forecast with its outcome.
type Trial struct {
	Forecast
	Start  time.Time
	Actual float64
}

// Forecaster forecasts a machine's mean load during jobs of one length, from its recent
// past and from the time of day by one zone's clock.
type Forecaster struct {
	Length time.Duration
	Zone   *time.Location
}

// At forecasts a job that begins at start, from the samples up to then. It
// reports false if there are none.
func (f Forecaster) At(series Series, start time.Time) (Forecast, bool) {
	past := series.Until(start)
	if len(past.Samples) == 0 {
		return Forecast{}, false
	}
	var errors recentErrors
	for _, trial := range f.Walk(past) {
		errors.add(trial)
	}
	return f.forecast(past, start, errors), true
}

// Walk forecasts a job every half hour, as long as the series shows how it went.
// Each forecast uses only the samples, and the outcomes, known at its start.
func (f Forecaster) Walk(series Series) []Trial {
	var (
		trials []Trial
		errors recentErrors
		ended  int
		due    time.Time
	)
	last, _ := series.Last()
	for _, sample := range series.Samples {
		start := sample.Time
		if start.Before(due) || start.Add(f.Length).After(last.Time) {
			continue
		}
		actual, known := series.Mean(start, f.Length)
		if !known {
			continue
		}
		for ; ended < len(trials) && !trials[ended].Start.Add(f.Length).After(start); ended++ {
			errors.add(trials[ended])
		}
		trials = append(trials, Trial{f.forecast(series.Until(start), start, errors), start, actual})
		due = start.Add(trialStep)
	}
	return trials
}

func (f Forecaster) forecast(past Series, start time.Time, errors recentErrors) Forecast {
	var forecast Forecast
	load := &forecast.Load
	last, _ := past.Last()
	hourAgo := last.Time.Add(-time.Hour)
	load[LastSample] = last.Load
	load[LastHour], _ = past.Mean(hourAgo, time.Hour)
	load[LastDay], _ = past.Mean(last.Time.Add(-timeline.Day), timeline.Day)
	load[TimeOfDay], load[TimeOfDayNow] = load[LastDay], load[LastHour]
	if usual, days := f.usual(past, start, f.Length); days > 0 {
		load[TimeOfDay], forecast.Days = usual, days
		if usualHour, days := f.usual(past, hourAgo, time.Hour); days > 0 {
			load[TimeOfDayNow] = max(0, usual+load[LastHour]-usualHour)
		}
	}
	load[Blend] = errors.blend(forecast)
	return forecast
}

// usual returns the median load in the same hours of the latest earlier days
// that the series has seen to their end, and how many of those have samples.
func (f Forecaster) usual(past Series, start time.Time, length time.Duration) (load float64, days int) {
	last, _ := past.Last()
	first := max(1, int(math.Ceil(float64(start.Add(length).Sub(last.Time))/float64(timeline.Day))))
	means := make([]float64, 0, earlierDays)
	for back := first; back < first+earlierDays; back++ {
		if mean, known := past.Mean(start.In(f.Zone).AddDate(0, 0, -back), length); known {
			means = append(means, mean)
		}
	}
	if len(means) == 0 {
		return 0, 0
	}
	slices.Sort(means)
	return (means[(len(means)-1)/2] + means[len(means)/2]) / 2, len(means)
}

// recentErrors holds each method's absolute errors, the older ones decayed.
type recentErrors [Blend]float64

func (e *recentErrors) add(trial Trial) {
	for m := range e {
		e[m] = errorDecay*e[m] + math.Abs(trial.Load[m]-trial.Actual)
	}
}

func (e *recentErrors) blend(forecast Forecast) float64 {
	// The floor gives equal weights to methods that have never been wrong.
	const floor = 1e-9
	least := slices.Min(e[:]) + floor
	var sum, weights float64
	for m := range e {
		weight := math.Pow(least/(e[m]+floor), errorExponent)
		sum, weights = sum+weight*forecast.Load[m], weights+weight
	}
	return sum / weights
}
