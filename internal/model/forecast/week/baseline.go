package week

import (
	"math"
	"time"

	"sublet/internal/model/regress"
	"sublet/internal/model/timeline"
)

const (
	// frequencyHalfLife is four weeks, in hours.
	frequencyHalfLife = 4 * weekHours
	// frequencyShrink is the weight of the day type's rate, in weeks.
	frequencyShrink = 4
)

// frequency is each machine's busy rate for the hour of the week, shrunk toward
// its rate for that hour on weekdays or at weekends. In both rates, an hour's
// weight halves with every four weeks of its age. An hour never seen on its
// type of day takes the machine's rate over all hours.
type frequency struct {
	zone     *time.Location
	machines []frequencies
}

type frequencies struct {
	week    [weekHours]aged
	dayType [2 * dayHours]aged
}

// aged is a tally as it was weighed at the hour last.
type aged struct {
	regress.Tally
	last Hour
}

func (a aged) at(now Hour) regress.Tally {
	keep := math.Exp2(float64(a.last-now) / frequencyHalfLife)
	return regress.Tally{Count: a.Count * keep, Base: a.Base * keep}
}

func (a *aged) count(now Hour, busy float64) {
	*a = aged{a.at(now), now}
	a.Add(1, busy, 1)
}

func (f frequency) Observe(hour timeline.Span, kinds []timeline.Kind) {
	h := HourAt(hour.Start, f.zone)
	for i, kind := range kinds {
		if kind != timeline.Gap {
			f.machines[i].week[h.ofWeek()].count(h, outcome(kind))
			f.machines[i].dayType[h.ofDayType()].count(h, outcome(kind))
		}
	}
}

func (f frequency) Busy(machine int, at time.Time, hours []Slot, _ Mode) []float64 {
	m, now := &f.machines[machine], HourAt(at, f.zone)
	var all regress.Tally
	for _, a := range m.dayType {
		t := a.at(now)
		all.Add(1, t.Count, t.Base)
	}
	chances := make([]float64, len(hours))
	for i, s := range hours {
		dayType := rateOr(m.dayType[s.Hour.ofDayType()].Tally, rateOr(all, 1))
		chances[i] = m.week[s.Hour.ofWeek()].at(now).Shrunk(dayType, frequencyShrink)
	}
	return chances
}

// published gives the forecasts of a Record as chances of 0 and 1.
type published struct {
	model   Model
	zone    *time.Location
	records []Record
}

func (p published) Observe(hour timeline.Span, kinds []timeline.Kind) {
	for i, kind := range kinds {
		p.records[i].Observe(timeline.Segment{Span: hour, Kind: kind})
	}
}

func (p published) Busy(machine int, at time.Time, hours []Slot, mode Mode) []float64 {
	record, now := &p.records[machine], HourAt(at, p.zone)
	var continuation []bool
	if p.model == HMM {
		continuation = record.HMM(now, weekHours, mode)
	}
	chances := make([]float64, len(hours))
	for i, s := range hours {
		if p.model == HMM {
			chances[i] = regress.Indicator(continuation[(s.Hour - now + weekHours).ofWeek()])
		} else {
			chances[i] = regress.Indicator(record.TwoWeek(now, s.Hour))
		}
	}
	return chances
}

// rateOr returns the busy rate, or unseen if next to nothing was counted.
func rateOr(t regress.Tally, unseen float64) float64 {
	if t.Base < 1e-20 {
		return unseen
	}
	return t.Count / t.Base
}
