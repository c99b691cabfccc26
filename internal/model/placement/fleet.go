// Package placement chooses machines for a job or a reservation, and gives the
// chance that all of them stay free.
//
// Learn is the slow step, and reads one room's history. A Fleet joins learned
// rooms to the state of each machine now, and answers the questions.
package placement

import (
	"time"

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
