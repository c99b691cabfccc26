// Package placement chooses machines for a job or a reservation, and gives the
// chance that all of them stay free.
//
// Learn is the slow step, and reads one room's history. A Fleet joins learned
// rooms to the state of each machine now, and answers the questions.
package placement

import (
	"time"

	"sublet/internal/model/forecast/week"
	"sublet/internal/model/timeline"
)

// Machine is a candidate, as it is now.
type Machine struct {
	Name string
	// Room is what was learned of the machine's room, which need not have heard
	// of the machine. Nil is a room with no history.
	Room *Room
	// Present says that the owner is there. Otherwise IdleSince is the end of the
	// last presence. With neither, the state is unknown, and the habit stands in.
	Present   bool
	IdleSince time.Time
	// Speed is that of one core, in any unit that the fleet shares. Load is the
	// load average to expect during the job. Zero means unknown for all three.
	Speed, Load float64
	Cores       int
	// Barred is when a calendar keeps the machine from being lent.
	Barred timeline.Spans
}

// Known reports whether the owner is known to be either there or away.
func (m Machine) Known() bool { return m.Present || !m.IdleSince.IsZero() }

// Idle reports whether the owner is known to be away.
func (m Machine) Idle() bool { return !m.Present && !m.IdleSince.IsZero() }

// Fleet is the machines at one time. Its methods but for ForecastLoads change nothing,
// so any number of goroutines may call them, if Usable allows that.
type Fleet struct {
	Now time.Time
	// Machines have distinct names. List those that may not be used too, since
	// they show how busy their room is.
	Machines []Machine
	// Usable says whether a machine may be taken for a span. Nil allows all. It
	// is asked about the best machines first, until there are enough.
	Usable func(machine string, span timeline.Span) bool
}

func (f Fleet) usable(machine string, span timeline.Span) bool {
	return f.Usable == nil || f.Usable(machine, span)
}

// Choice is some machines for a span.
type Choice struct {
	Span timeline.Span
	// Picks are in order of merit.
	Picks []Pick
	// Chance is that no owner is at any of the machines during the span. Time
	// before the fleet's Now does not count.
	Chance float64
	// Unsure says that the chance rests on little history, or on old history.
	Unsure bool
	// Reason explains the chance in one sentence, and names no machine.
	Reason string
}

// Pick is one machine of a choice.
type Pick struct {
	Name string `json:"name"`
	// Chance is that this machine stays free.
	Chance float64 `json:"chance"`
	// Reason tells of the owner's habits, so it is as private as they are.
	Reason string `json:"reason"`
}

// Names returns the machines, in order of merit.
func (c Choice) Names() []string {
	names := make([]string, len(c.Picks))
	for i, pick := range c.Picks {
		names[i] = pick.Name
	}
	return names
}

// StateAt returns a machine as its history before at shows it. An absence that
// follows a gap begins with the gap's end.
func StateAt(m timeline.Machine, at time.Time, room *Room) Machine {
	state, past := Machine{Name: m.Name, Room: room}, timeline.Span{End: at}
	presences, gaps := m.Presences.Touching(past), m.Gaps.Touching(past)
	if len(presences) == 0 {
		return state
	}
	since := presences[len(presences)-1].End
	state.Present = !since.Before(at)
	if len(gaps) > 0 {
		since = timeline.Later(since, gaps[len(gaps)-1].End)
	}
	if since.Before(at) {
		state.IdleSince = since
	}
	return state
}

// FleetAt learns each room of a trace, and returns the machines that had been
// used before at. If the whole trace has been silent for longer than
// week.Silence, their state is unknown.
func FleetAt(trace timeline.Trace, at time.Time, zone *time.Location) Fleet {
	return NewWalk(trace, zone, DefaultWeights()).Fleet(at)
}

// Walk gives the fleet of a trace at later and later times. Its rooms are those
// of Learn, less the records.
type Walk struct {
	trace   timeline.Trace
	zone    *time.Location
	weights *Weights
	rooms   []walkedRoom
}

type walkedRoom struct {
	trace   timeline.Trace
	learner *learner
	learned *Room
}

// NewWalk returns a walk that has read nothing.
func NewWalk(trace timeline.Trace, zone *time.Location, weights *Weights) *Walk {
	w, index := &Walk{trace: trace, zone: zone, weights: weights}, map[string]int{}
	for _, m := range trace {
		name := timeline.Room(m.Name)
		if _, seen := index[name]; !seen {
			index[name], w.rooms = len(w.rooms), append(w.rooms, walkedRoom{})
		}
		w.rooms[index[name]].trace = append(w.rooms[index[name]].trace, m)
	}
	return w
}

// Fleet returns what FleetAt would, going on from what has been read if it can.
func (w *Walk) Fleet(at time.Time) Fleet {
	fleet, ended := Fleet{Now: at}, at.Sub(knownUntil(w.trace, at)) > week.Silence
	for i := range w.rooms {
		r := &w.rooms[i]
		w.learn(r, knownUntil(r.trace, at))
		for _, m := range r.trace {
			switch {
			case len(m.Presences) == 0 || !m.Presences[0].Start.Before(at):
			case ended:
				fleet.Machines = append(fleet.Machines, Machine{Name: m.Name, Room: r.learned})
			default:
				fleet.Machines = append(fleet.Machines, StateAt(m, at, r.learned))
			}
		}
	}
	return fleet
}

func (w *Walk) learn(r *walkedRoom, known time.Time) {
	if origin := originFor(known); r.learner == nil || !r.learner.origin.Equal(origin) || r.learned.known.After(known) && r.learner.room.known > 0 {
		r.learner, r.learned = newLearner(r.trace, origin, w.zone, w.weights), nil
	}
	r.learner.advance(known)
	if r.learned == nil || !r.learned.known.Equal(r.learner.cursor) {
		r.learned = r.learner.learned()
	}
}
