package backtest

import (
	"slices"
	"time"

	"sublet/internal/model/forecast/week"
	"sublet/internal/model/placement"
	"sublet/internal/model/regress"
	"sublet/internal/model/timeline"
	"sublet/internal/study/calibration"
)

// Likely is the chance from which a choice counts as a promise.
const Likely = 0.8

// Trial is a request that is made once an hour, all through a trace.
type Trial struct {
	Count int
	// Lead is the time from the request to the start.
	Lead, Length time.Duration
}

// PlacementScore is how the choices of a trial fared. A request is left out if no
// machine's state was known, or if a gap hides whether its choice held.
type PlacementScore struct {
	Trial Trial
	// Machines and History are the size of the trace.
	Machines int
	History  time.Duration
	// Chances sets each choice's chance against whether it held, and Products does
	// so for the product of its machines' chances.
	Chances, Products calibration.Tenths
	// Likely are the choices with that chance or more.
	Likely calibration.Errors
	// Hidden counts the requests that were left out.
	Hidden  int
	Working Interruptions

	history map[string]timeline.Machine
}

// Interruptions compares three ways to place a job on one idle machine, at each
// whole hour from 09:00 to 16:00 on weekdays. All three choose among the
// machines that no gap hides during the job.
type Interruptions struct {
	Jobs int
	// These count the jobs that met an owner: on the machine that Choose took, on
	// the one idle longest, and on average over all the idle ones.
	Chosen, Longest, Random float64
}

// Placements walks forward through a trace, from week.WarmUp after its start. Each
// request is answered from the past alone, by Fleet.Choose on rooms that are
// learned anew each hour. It calls progress after each request.
func Placements(t Trial, weights *placement.Weights, site timeline.Site, progress func(done, total int64)) PlacementScore {
	w, extent := placement.NewWalk(site.Trace, site.Zone, weights), site.Trace.Extent()
	s := PlacementScore{Trial: t, Machines: len(site.Trace), History: extent.Duration(), history: map[string]timeline.Machine{}}
	for _, m := range site.Trace {
		s.history[m.Name] = m
	}
	last := extent.End.Add(-t.Lead - t.Length)
	for at := week.NextHour(extent.Start.Add(week.WarmUp), site.Zone); !at.After(last); at = week.NextHour(at, site.Zone) {
		fleet, span := w.Fleet(at), timeline.Span{Start: at.Add(t.Lead), End: at.Add(t.Lead + t.Length)}
		fleet.Machines = slices.DeleteFunc(fleet.Machines, func(m placement.Machine) bool { return !m.Known() })
		s.reserve(fleet, t.Count, span)
		if hour := week.HourAt(span.Start, site.Zone) % placement.WeekHours; hour < 5*24 && hour%24 >= 9 && hour%24 <= 16 {
			s.place(fleet, span)
		}
		progress(int64(at.Sub(extent.Start)/time.Hour), int64(last.Sub(extent.Start)/time.Hour))
	}
	return s
}

// reserve scores one request. One that met an owner is broken whatever a gap
// hides, and one that met none is known to have held only if there was no gap.
func (s *PlacementScore) reserve(fleet placement.Fleet, count int, span timeline.Span) {
	choice, err := fleet.Choose(count, span)
	held, hidden, product := true, err != nil, 1.0
	for _, pick := range choice.Picks {
		m := s.history[pick.Name]
		held, hidden, product = held && !m.Presences.Overlaps(span), hidden || m.Gaps.Overlaps(span), product*pick.Chance
	}
	if held && hidden {
		s.Hidden++
		return
	}
	s.Chances.Note(choice.Chance, regress.Indicator(held))
	s.Products.Note(product, regress.Indicator(held))
	if choice.Chance >= Likely {
		s.Likely.Note(choice.Chance, regress.Indicator(held))
	}
}

func (s *PlacementScore) place(fleet placement.Fleet, span timeline.Span) {
	var (
		longest placement.Machine
		met     float64
		idle    = map[string]bool{}
	)
	interrupted := func(name string) float64 { return regress.Indicator(s.history[name].Presences.Overlaps(span)) }
	for _, m := range fleet.Machines {
		if m.Idle() && (interrupted(m.Name) == 1 || !s.history[m.Name].Gaps.Overlaps(span)) {
			idle[m.Name], met = true, met+interrupted(m.Name)
			if len(idle) == 1 || m.IdleSince.Before(longest.IdleSince) {
				longest = m
			}
		}
	}
	fleet.Usable = func(name string, _ timeline.Span) bool { return idle[name] }
	if choice, err := fleet.Choose(1, span); err == nil {
		s.Working.Jobs++
		s.Working.Chosen += interrupted(choice.Picks[0].Name)
		s.Working.Longest += interrupted(longest.Name)
		s.Working.Random += met / float64(len(idle))
	}
}
