package netprobe

import (
	"slices"
	"time"
)

// Fate is what became of a probe, or what an event says of it.
type Fate string

// A probe is Answered, Lost or Late. Duplicate is the fate of a second reply.
const (
	Answered  Fate = "answered"
	Lost      Fate = "lost"
	Late      Fate = "late"
	Duplicate Fate = "duplicate"
)

// Probe is one numbered probe, from 1.
type Probe struct {
	Number int
	Sent   time.Time
	Fate   Fate
	// Delay is the round trip of the first reply, even a late one.
	Delay time.Duration
	// Reordered says that a later probe was answered before this one, though this
	// one was in time.
	Reordered  bool
	Duplicates int
}

// Event is a reply or a timeout. A probe that was Lost may yet turn out Late.
type Event struct {
	Number int
	Fate   Fate
	Delay  time.Duration
}

// tracker follows the probes of a measurement. A probe's Fate is empty while it is open.
type tracker struct {
	timeout time.Duration
	watch   func(Event)
	probes  []Probe
	// closed counts the probes before the first open one.
	closed int
	// replied counts the probes with a reply, and highest is the last of them.
	replied, highest int
	lastReply        time.Time
}

func (t *tracker) add(sent time.Time) (number int) {
	t.probes = append(t.probes, Probe{Number: len(t.probes) + 1, Sent: sent})
	return len(t.probes)
}

func (t *tracker) notify(event Event) {
	if t.watch != nil {
		t.watch(event)
	}
}

// expire gives up on the probes whose time has run out.
func (t *tracker) expire(now time.Time) {
	for ; t.closed < len(t.probes); t.closed++ {
		if probe := &t.probes[t.closed]; probe.Fate == "" {
			if now.Sub(probe.Sent) <= t.timeout {
				return
			}
			probe.Fate = Lost
			t.notify(Event{Number: probe.Number, Fate: Lost})
		}
	}
}

func (t *tracker) nextExpiry() (expiry time.Time, waiting bool) {
	if t.closed == len(t.probes) {
		return time.Time{}, false
	}
	return t.probes[t.closed].Sent.Add(t.timeout), true
}

func (t *tracker) reply(number int, now time.Time) {
	if number < 1 || number > len(t.probes) {
		return
	}
	t.expire(now)
	probe := &t.probes[number-1]
	delay := now.Sub(probe.Sent)
	switch probe.Fate {
	case Answered, Late:
		probe.Duplicates++
		t.notify(Event{number, Duplicate, delay})
		return
	case Lost:
		probe.Fate = Late
	default:
		probe.Fate, probe.Reordered = Answered, number < t.highest
	}
	probe.Delay = delay
	t.replied, t.highest, t.lastReply = t.replied+1, max(t.highest, number), now
	t.notify(Event{number, probe.Fate, delay})
}

// end is when to stop listening, once every probe has been sent.
func (t *tracker) end() time.Time {
	if t.replied == len(t.probes) {
		return t.lastReply.Add(linger)
	}
	return t.probes[len(t.probes)-1].Sent.Add(t.timeout)
}

func (t *tracker) settled() []Probe {
	return slices.DeleteFunc(t.probes, func(p Probe) bool { return p.Fate == "" })
}
