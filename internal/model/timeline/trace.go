package timeline

import (
	"iter"
	"strings"
	"time"
)

// Machine is what is known of one machine's owner. Its presences and gaps do
// not overlap. From its first presence on, any other time is absence.
type Machine struct {
	Name      string
	Presences Spans
	Gaps      Spans
}

// Trace is the presences and gaps of one or more machines, in order of name.
type Trace []Machine

// Extent returns the span from the first presence to the end of the last.
func (t Trace) Extent() Span {
	sets := make([]Spans, len(t))
	for i, machine := range t {
		sets[i] = machine.Presences
	}
	return Extent(sets...)
}

// Names returns those of the machines, in order.
func (t Trace) Names() []string {
	names := make([]string, len(t))
	for i, machine := range t {
		names[i] = machine.Name
	}
	return names
}

// Before returns the trace as it was known at the given time.
func (t Trace) Before(at time.Time) Trace {
	var known Trace
	past := Span{End: at}
	for _, m := range t {
		if presences := m.Presences.Clip(past); len(presences) > 0 {
			known = append(known, Machine{m.Name, presences, m.Gaps.Clip(past)})
		}
	}
	return known
}

// Kind says what is known of the owner during a segment.
type Kind uint8

// The kinds of segment.
const (
	Gap Kind = iota
	Absence
	Presence
)

func (k Kind) String() string { return [...]string{"gap", "absence", "presence"}[k] }

// Segment is a stretch of one machine's history that is all of one kind. Two
// segments in a row may be of the same kind.
type Segment struct {
	Span
	Kind Kind
}

// Segments yields the part of the machine's history that lies within limit,
// in order and with no holes. History begins with the first presence.
func (m Machine) Segments(limit Span) iter.Seq[Segment] {
	return func(yield func(Segment) bool) {
		if len(m.Presences) == 0 {
			return
		}
		rest := Span{Later(limit.Start, m.Presences[0].Start), limit.End}
		presences, gaps := m.Presences.Touching(rest), m.Gaps.Touching(rest)
		for !rest.Empty() {
			next := Segment{rest, Absence}
			switch {
			case len(presences) > 0 && presences[0].Contains(rest.Start):
				next, presences = Segment{presences[0].Clip(rest), Presence}, presences[1:]
			case len(gaps) > 0 && gaps[0].Contains(rest.Start):
				next, gaps = Segment{gaps[0].Clip(rest), Gap}, gaps[1:]
			default:
				next.End = gaps.firstStart(presences.firstStart(rest.End))
			}
			if !yield(next) {
				return
			}
			rest.Start = next.End
		}
	}
}

// firstStart returns the start of the first span, or limit if that is sooner.
func (s Spans) firstStart(limit time.Time) time.Time {
	if len(s) == 0 {
		return limit
	}
	return Earlier(s[0].Start, limit)
}

// Room returns the room of a machine: what stands before the first hyphen in
// its name. Machines with no hyphen share the room "".
func Room(machine string) string {
	if room, _, found := strings.Cut(machine, "-"); found {
		return room
	}
	return ""
}

// Rooms returns the trace's machines by their Room.
func (t Trace) Rooms() map[string]Trace {
	rooms := map[string]Trace{}
	for _, machine := range t {
		rooms[Room(machine.Name)] = append(rooms[Room(machine.Name)], machine)
	}
	return rooms
}

// Site is a trace with its owners' local time.
type Site struct {
	Trace Trace
	Zone  *time.Location
}
