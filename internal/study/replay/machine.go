package replay

import (
	"time"

	"sublet/internal/model/lease"
	"sublet/internal/model/timeline"
)

// driver takes the state machine through one machine's trace, as the agent
// would have with endless work and restores that take no time.
type driver struct {
	rules   lease.Rules
	machine timeline.Machine
	state   lease.State
	// done is how far the replay has come.
	done   time.Time
	since  time.Time
	leases timeline.Spans
}

// advance replays up to the given time. The policy is told of nothing before
// it has happened.
func (d *driver) advance(until time.Time) {
	for segment := range d.machine.Segments(timeline.Span{Start: d.done, End: until}) {
		switch segment.Kind {
		case timeline.Presence:
			d.step(segment.Start, lease.Input{At: segment.Start})
			d.occupy(segment)
		case timeline.Gap:
			// A gap hides the last input, so idle time starts again at its end.
			d.step(segment.Start, lease.Conditions{Blind: "the trace has a gap"})
			d.occupy(segment)
			d.step(segment.End, lease.Conditions{})
		case timeline.Absence:
			d.wait(segment.Span)
		}
	}
	d.done = until
}

// occupy passes a presence or a gap, at whose end idle time starts again.
func (d *driver) occupy(segment timeline.Segment) {
	d.rules.Policy.Observe(segment)
	d.step(segment.End, lease.Input{At: segment.End})
}

// wait passes an absence, and wakes the state machine whenever it asks.
func (d *driver) wait(rest timeline.Span) {
	for wake := d.state.Wake; !wake.IsZero() && wake.Before(rest.End); wake = d.state.Wake {
		d.observeAbsence(timeline.Span{Start: rest.Start, End: wake})
		d.step(wake, lease.Tick{})
		rest.Start = wake
	}
	d.observeAbsence(rest)
}

func (d *driver) observeAbsence(span timeline.Span) {
	if !span.Empty() {
		d.rules.Policy.Observe(timeline.Segment{Span: span, Kind: timeline.Absence})
	}
}

func (d *driver) step(now time.Time, event lease.Event) {
	var actions []lease.Action
	d.state, actions = d.rules.Step(d.state, now, event)
	for _, action := range actions {
		switch action {
		case lease.Snapshot, lease.Journal:
			d.step(now, lease.Prepared{})
		case lease.Lend:
			d.since = now
		case lease.Reclaim:
			d.leases = append(d.leases, timeline.Span{Start: d.since, End: now})
		case lease.Restore:
			d.step(now, lease.Restored{})
		}
	}
}

// scorable returns the leases so far that ended by the machine's last presence.
// No return follows the later ones, so nothing can be said of them.
func (d *driver) scorable() timeline.Spans {
	return d.leases.Clip(timeline.Extent(d.machine.Presences))
}
