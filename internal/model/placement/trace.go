package placement

import (
	"time"

	"sublet/internal/model/forecast/week"
	"sublet/internal/model/timeline"
)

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
