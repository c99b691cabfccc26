package lease

import (
	"time"

	"sublet/internal/model/timeline"
)

// Replay drives the state machine through one machine's trace, as the agent
// would have with endless work and restores that take no time.
type Replay struct {
	rules   Rules
	machine timeline.Machine
	state   State
	// done is how far the replay has come.
	done   time.Time
	since  time.Time
	leases timeline.Spans
}

// NewReplay returns a replay that stands before the machine's first presence.
func NewReplay(rules Rules, machine timeline.Machine) *Replay {
	return &Replay{rules: rules, machine: machine}
}

// Advance replays up to the given time. The policy is told of nothing before
// it has happened.
func (p *Replay) Advance(until time.Time) {
	for segment := range p.machine.Segments(timeline.Span{Start: p.done, End: until}) {
		switch segment.Kind {
		case timeline.Presence:
			p.step(segment.Start, Input{segment.Start})
			p.attend(segment)
		case timeline.Gap:
			// A gap hides the last input, so idle time starts again at its end.
			p.step(segment.Start, Conditions{Blind: "the trace has a gap"})
			p.attend(segment)
			p.step(segment.End, Conditions{})
		case timeline.Absence:
			p.wait(segment.Span)
		}
	}
	p.done = until
}

func (p *Replay) attend(segment timeline.Segment) {
	p.rules.Policy.Observe(segment)
	p.step(segment.End, Input{segment.End})
}

func (p *Replay) wait(rest timeline.Span) {
	for wake := p.state.Wake; !wake.IsZero() && wake.Before(rest.End); wake = p.state.Wake {
		p.observeAbsence(timeline.Span{Start: rest.Start, End: wake})
		p.step(wake, Tick{})
		rest.Start = wake
	}
	p.observeAbsence(rest)
}

func (p *Replay) observeAbsence(span timeline.Span) {
	if !span.Empty() {
		p.rules.Policy.Observe(timeline.Segment{Span: span, Kind: timeline.Absence})
	}
}

func (p *Replay) step(now time.Time, event Event) {
	var actions []Action
	p.state, actions = p.rules.Step(p.state, now, event)
	for _, action := range actions {
		switch action {
		case Snapshot, Journal:
			p.step(now, Prepared{})
		case Lend:
			p.since = now
		case Reclaim:
			p.leases = append(p.leases, timeline.Span{Start: p.since, End: now})
		case Restore:
			p.step(now, Restored{})
		}
	}
}

// Leases returns the leases so far that ended by the machine's last presence.
// No return follows the later ones, so nothing can be said of them.
func (p *Replay) Leases() timeline.Spans {
	return p.leases.Clip(timeline.Extent(p.machine.Presences))
}
