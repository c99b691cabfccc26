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
	tally
	last Hour
}

func (a aged) at(now Hour) tally {
	keep := math.Exp2(float64(a.last-now) / frequencyHalfLife)
	return tally{a.busy * keep, a.seen * keep}
}

func (a *aged) count(now Hour, busy float64) {
	*a = aged{a.at(now), now}
	a.add(1, busy, 1)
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
	var all tally
	for _, a := range m.dayType {
		t := a.at(now)
		all.add(1, t.busy, t.seen)
	}
	chances := make([]float64, len(hours))
	for i, s := range hours {
		dayType := m.dayType[s.Hour.ofDayType()].rateOr(all.rateOr(1))
		chances[i] = m.week[s.Hour.ofWeek()].at(now).shrunk(dayType, frequencyShrink)
	}
	return chances
}

// published gives the forecasts of a Record as chances of 0 and 1.
type published struct {
	model   Model
	zone    *time.Location
	records []Record
}

func newPublished(model Model, machines int, zone *time.Location) published {
	p := published{model, zone, make([]Record, machines)}
	for i := range p.records {
		p.records[i].zone = zone
	}
	return p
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
