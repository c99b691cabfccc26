// Package week forecasts, for each machine of a trace, the chance that it is
// used in each of the coming hours, and the chance that it stays free.
package week

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sublet/internal/model/timeline"
)

const (
	// Horizon is how far ahead a forecast may be asked for.
	Horizon = 4 * timeline.Week
	// Silence is the longest time with no presence on any machine that is
	// taken for absence. After a longer one, the trace is taken to have ended.
	Silence = 8 * timeline.Week
	// WarmUp is the history that weekly habits need to show.
	WarmUp = 2 * timeline.Week
	// memory bounds the history that is read, and so the time that reading takes.
	memory = 260 * timeline.Week
)

// Model names a way to forecast.
type Model string

// The models. Blend is the default, and the others are what it is compared with.
const (
	Blend     Model = "blend"
	Frequency Model = "frequency"
	TwoWeek   Model = "two-week"
	HMM       Model = "hmm"
)

// Check returns an error that lists the models, if m is not one of them.
func (m Model) Check() error {
	if !slices.Contains([]Model{Blend, Frequency, TwoWeek, HMM}, m) {
		return fmt.Errorf("there is no model %q; choose from %s, %s, %s, %s", m, Blend, Frequency, TwoWeek, HMM)
	}
	return nil
}

// Forecaster is a model at work on the machines of one trace, which it knows
// by their index.
type Forecaster interface {
	// Observe takes the hour that has just ended, and what each machine's was.
	Observe(hour timeline.Span, kinds []timeline.Kind)
	// Busy returns the chance of use in each hour, as seen from at. No whole
	// hour lies between the last one observed and at. Only the chances of the
	// mode's hours have a meaning.
	Busy(machine int, at time.Time, hours []Slot, mode Mode) []float64
}

// StayForecaster is a model that also gives the chance of staying free, as Blend does.
type StayForecaster interface {
	// Free returns the chance of no use in so many hours, for which Busy gave the chances.
	Free(busy []float64, hours float64) float64
}

// Start returns the model at work on a trace, of which it has observed nothing. Only
// Blend uses the weights.
func (m Model) Start(trace timeline.Trace, zone *time.Location, weights Weights) Forecaster {
	switch m {
	case Frequency:
		return frequency{zone, make([]frequencies, len(trace))}
	case TwoWeek, HMM:
		return published{m, zone, slices.Repeat([]Record{{zone: zone}}, len(trace))}
	default:
		return newBlend(trace, zone, weights)
	}
}

// Slot is an hour to be forecast.
type Slot struct {
	Start time.Time
	Hour  Hour
}

// slotAt returns the slot that begins at start. One that straddles two hours of
// the clock goes by the one that holds most of it.
func slotAt(start time.Time, zone *time.Location) Slot {
	return Slot{start, HourAt(start.Add(time.Hour/2-time.Second), zone)}
}

// ClockSlots returns the first n whole hours of the clock from at on.
func ClockSlots(at time.Time, n int, zone *time.Location) []Slot {
	slots := make([]Slot, n)
	for i, t := 0, firstHour(at, zone); i < n; i, t = i+1, NextHour(t, zone) {
		slots[i] = slotAt(t, zone)
	}
	return slots
}

// Forecast is what was known of a trace's machines at one time. It never
// changes, so any number of goroutines may use it.
type Forecast struct {
	trace timeline.Trace
	zone  *time.Location
	model Forecaster
	// known is at, or the end of a trace that has since been silent too long.
	at, known time.Time
}

// New learns from the part of the trace before at. Time from the trace's end to
// at is absence, unless it is longer than Silence. The model must have passed
// Check.
func New(trace timeline.Trace, at time.Time, zone *time.Location, model Model) (*Forecast, error) {
	trace = trace.Before(at)
	if len(trace) == 0 {
		return nil, fmt.Errorf("there is no presence before %s to forecast from", at.In(zone).Format(time.RFC3339))
	}
	f := &Forecast{trace: trace, zone: zone, model: model.Start(trace, zone, DefaultWeights()), at: at, known: at}
	if end := trace.Extent().End; at.Sub(end) > Silence {
		f.known = end
	}
	NewWalk(trace, f.known, zone).Advance(f.known, f.model)
	return f, nil
}

// Machines returns the machines that had been used, in order of name.
func (f *Forecast) Machines() []string { return f.trace.Names() }

// Hours returns the starts of the n hours that Busy answers for. The first is
// the first whole hour of the local clock that is not before the forecast's time.
func (f *Forecast) Hours(n int) []time.Time {
	starts := make([]time.Time, n)
	for i, s := range ClockSlots(f.at, n, f.zone) {
		starts[i] = s.Start
	}
	return starts
}

// Busy returns the chance of any presence at a machine in each of Hours(n).
func (f *Forecast) Busy(machine string, n int) ([]float64, error) {
	i, err := f.find(machine)
	if err != nil {
		return nil, err
	}
	return f.model.Busy(i, f.known, ClockSlots(f.at, n, f.zone), AllDay), nil
}

// Free returns the chance that a machine is not used during the span,
// which must lie between the forecast's time and the Horizon. Only Blend answers.
//
// A span of under an hour is given the chance of a whole one. Package placement
// gives the chance for several machines, which is not the product of theirs.
func (f *Forecast) Free(span timeline.Span, machine string) (float64, error) {
	stay, ok := f.model.(StayForecaster)
	switch {
	case !ok:
		return 0, fmt.Errorf("only the model %s gives the chance of staying free", Blend)
	case span.Empty():
		return 0, errors.New("the time to stay free has no length")
	case span.Start.Before(f.at):
		return 0, fmt.Errorf("the time to stay free starts before the forecast is made, at %s", f.at.In(f.zone).Format(time.RFC3339))
	case span.End.Sub(f.at) > Horizon:
		return 0, fmt.Errorf("the time to stay free must end within %s of the forecast", timeline.SayDuration(Horizon))
	}
	var slots []Slot
	for t := span.Start; t.Before(span.End); t = t.Add(time.Hour) {
		slots = append(slots, slotAt(t, f.zone))
	}
	i, err := f.find(machine)
	if err != nil {
		return 0, err
	}
	return stay.Free(f.model.Busy(i, f.known, slots, AllDay), max(1, span.Duration().Hours())), nil
}

func (f *Forecast) find(name string) (int, error) {
	i, found := slices.BinarySearchFunc(f.trace, name, func(m timeline.Machine, name string) int { return strings.Compare(m.Name, name) })
	if !found {
		return 0, fmt.Errorf("there is no machine %q in the history so far", name)
	}
	return i, nil
}
