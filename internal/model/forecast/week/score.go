package week

import (
	"maps"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"sublet/internal/model/timeline"
)

const (
	// WarmUp is the history that a machine must have before it is scored.
	WarmUp = 2 * timeline.Week
	// JobHours is the length of the published jobs.
	JobHours = 2
	// stayEvery is the hours between the starts of scored stays. It does not
	// divide a day, so they start at all times of one.
	stayEvery = 5
)

// StayHours returns the lengths of the stays that are scored.
func StayHours() [3]int { return [...]int{2, 8, 24} }

// Score is how a model did on a trace, forecasting each week at the midnight
// that began its Monday. Hours that may have been either busy or idle are left out.
type Score struct {
	Weeks int
	All   Part
	// Rooms are in order of name, and Periods in order of time. A period is
	// named for its first day.
	Rooms, Periods []Part
	// Hours are the chances of use in an hour.
	Hours Calibration
	// Stays are the chances of staying free for each of StayHours, and Products
	// the same taken as products of hourly chances. Only Blend has them.
	Stays, Products [3]Calibration
}

// Part is the score of some machines over some weeks.
type Part struct {
	Name string
	// Errors are the model's, and Baseline is Frequency's on the same hours.
	Errors, Baseline Errors
	Jobs             [modes]Jobs
}

// Score walks forward through a trace a week at a time. Periods begin at the
// splits, or with each quarter of the year if there are none, and a week belongs
// to the period of its Monday. The model must have passed Check.
func (m Model) Score(trace timeline.Trace, zone *time.Location, splits []time.Time) Score {
	return score(m.start(trace, zone), trace, zone, splits)
}

func score(model forecaster, trace timeline.Trace, zone *time.Location, splits []time.Time) Score {
	extent := trace.Extent()
	if extent.Empty() {
		return Score{}
	}
	s := scorer{trace: trace, zone: zone, model: model, baseline: Frequency.start(trace, zone), rooms: map[string]*Part{}}
	past := newWalk(trace, extent.End, zone)
	s.truth = slices.Clone(past.readers)
	first := timeline.Later(extent.Start, past.hour.Start).Add(WarmUp)
	period := time.Time{}
	for at := mondayFrom(first, zone); at.Before(extent.End); at = timeline.Midnight(at, 7, zone) {
		past.advance(at, s.model, s.baseline)
		results := s.week(at, timeline.Earlier(timeline.Midnight(at, 7, zone), extent.End))
		if !slices.ContainsFunc(results, func(r weekScore) bool { return r.part.Errors.Count > 0 }) {
			continue
		}
		if start := periodStart(at, zone, splits); s.Weeks == 0 || !start.Equal(period) {
			period, s.Periods = start, append(s.Periods, Part{Name: at.Format(time.DateOnly)})
		}
		s.add(results)
	}
	for _, name := range slices.Sorted(maps.Keys(s.rooms)) {
		s.Rooms = append(s.Rooms, *s.rooms[name])
	}
	return s.Score
}

// mondayFrom returns the first Monday's midnight that is not before t.
func mondayFrom(t time.Time, zone *time.Location) time.Time {
	t = t.Add(-time.Nanosecond)
	return timeline.Midnight(t, 7-HourAt(t, zone).ofWeek()/dayHours, zone)
}

func periodStart(at time.Time, zone *time.Location, splits []time.Time) (start time.Time) {
	if len(splits) == 0 {
		return time.Date(at.Year(), at.Month()-(at.Month()-1)%3, 1, 0, 0, 0, 0, zone)
	}
	for _, split := range splits {
		if !split.After(at) {
			start = timeline.Later(start, split)
		}
	}
	return start
}

type scorer struct {
	Score
	trace           timeline.Trace
	zone            *time.Location
	model, baseline forecaster
	// truth reads ahead of what the models have been shown.
	truth []reader
	rooms map[string]*Part
}

// weekScore is the score of one machine's week.
type weekScore struct {
	part            Part
	hours           Calibration
	stays, products [3]Calibration
}

// week scores each machine on the whole hours from at to end, on all cores.
func (s *scorer) week(at, end time.Time) []weekScore {
	slots := slices.DeleteFunc(clockSlots(at, weekHours+2, s.zone), func(h slot) bool { return NextHour(h.start, s.zone).After(end) })
	results := make([]weekScore, len(s.trace))
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i, machine := range s.trace {
		if len(machine.Presences) > 0 && at.Sub(machine.Presences[0].Start) >= WarmUp {
			workers.Go(func() error {
				s.machineWeek(&results[i], i, at, slots)
				return nil
			})
		}
	}
	_ = workers.Wait()
	return results
}

func (s *scorer) machineWeek(r *weekScore, machine int, at time.Time, slots []slot) {
	truth := make([]timeline.Kind, len(slots))
	busy, baseline := s.model.busy(machine, at, slots, AllDay), s.baseline.busy(machine, at, slots, AllDay)
	for i, h := range slots {
		if truth[i] = s.truth[machine].kind(timeline.Span{Start: h.start, End: NextHour(h.start, s.zone)}); truth[i] != timeline.Gap {
			r.part.Errors.Note(busy[i], outcome(truth[i]))
			r.part.Baseline.Note(baseline[i], outcome(truth[i]))
			r.hours.Note(busy[i], outcome(truth[i]))
		}
	}
	free := product
	if b, ok := s.model.(*blend); ok {
		free = func(busy []float64) float64 { return b.stay.free(busy, float64(len(busy))) }
		r.noteStays(busy, truth, free)
	}
	for mode := range modes {
		if _, byMode := s.model.(published); byMode && mode != AllDay {
			busy = s.model.busy(machine, at, slots, mode)
		}
		for i := 0; i+JobHours <= len(slots); i++ {
			job := truth[i : i+JobHours]
			if mode.covers(slots[i].hour) && mode.covers(slots[i+JobHours-1].hour) && !slices.Contains(job, timeline.Gap) {
				r.part.Jobs[mode].note(free(busy[i:i+JobHours]) <= 0.5, slices.Contains(job, timeline.Presence))
			}
		}
	}
}

func (r *weekScore) noteStays(busy []float64, truth []timeline.Kind, free func([]float64) float64) {
	for k, n := range StayHours() {
		for i := 0; i+n <= len(truth); i += stayEvery {
			if !slices.Contains(truth[i:i+n], timeline.Gap) {
				stayed := float64(symbol(!slices.Contains(truth[i:i+n], timeline.Presence)))
				r.stays[k].Note(free(busy[i:i+n]), stayed)
				r.products[k].Note(product(busy[i:i+n]), stayed)
			}
		}
	}
}

// product is the chance of staying free if hours were independent.
func product(busy []float64) float64 {
	free := 1.0
	for _, p := range busy {
		free *= 1 - p
	}
	return free
}

func (s *scorer) add(results []weekScore) {
	s.Weeks++
	for i := range results {
		r, name := &results[i], timeline.Room(s.trace[i].Name)
		if r.part.Errors.Count == 0 {
			continue
		}
		if s.rooms[name] == nil {
			s.rooms[name] = &Part{Name: name}
		}
		for _, part := range []*Part{&s.All, s.rooms[name], &s.Periods[len(s.Periods)-1]} {
			part.add(r.part)
		}
		s.Hours.add(&r.hours)
		for k := range r.stays {
			s.Stays[k].add(&r.stays[k])
			s.Products[k].add(&r.products[k])
		}
	}
}

func (p *Part) add(other Part) {
	p.Errors.add(other.Errors)
	p.Baseline.add(other.Baseline)
	for mode := range p.Jobs {
		p.Jobs[mode].add(other.Jobs[mode])
	}
}
