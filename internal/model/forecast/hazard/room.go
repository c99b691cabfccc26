package hazard

import (
	"sync"
	"time"

	"gonum.org/v1/gonum/floats"

	"sublet/internal/model/timeline"
)

const (
	// MinRoom is the fewest machines that anything is said about. With fewer,
	// the room's habits would be too near to one owner's timetable.
	MinRoom = 5
	// RoomDays is how many whole days a room learns from.
	RoomDays = 56
	// RoomSample is the most machines that a room learns from.
	RoomSample = 48
)

// Census counts a room's machines at one time.
type Census struct {
	// Known counts those whose presence is known, and Present those of them
	// whose owner is there.
	Known, Present int
	// Arrivals counts the presences that began since the census before.
	Arrivals int
}

// Room is what a hub knows of one room. Its methods may be called from any
// goroutine, and none waits for the work of Learn.
type Room struct {
	weights Weights
	zone    *time.Location

	mu sync.Mutex
	// headStart is nil unless the group's habits have been learned.
	headStart *HeadStart
	group     *group
	// adviceModel was fitted to the days before fittedUntil.
	adviceModel adviceModel
	fittedUntil time.Time
	// counted is the time of the last census, and expected the arrivals a
	// minute that habit gave then.
	counted  time.Time
	expected float64
}

// NewRoom returns a room that has learned nothing. Its habits are kept by the
// zone's clock, which need not be the one that its agents use.
func NewRoom(weights Weights, zone *time.Location) *Room {
	return &Room{weights: weights, zone: zone, group: newGroup(nil), adviceModel: neutralModel()}
}

// Learn replaces the room's habits by those of the RoomDays whole days before
// now, so once a day is enough. The first call, and one a week after that, also
// fit how much advice should count, which is most of the work. The trace is the
// room's machines, of which it reads at most RoomSample. Time in which a machine
// did not report must be marked as a gap.
func (r *Room) Learn(trace timeline.Trace, now time.Time) {
	r.LearnHabits(trace, now)
	window := r.window(now)
	r.mu.Lock()
	due := r.headStart != nil && window.End.Sub(r.fittedUntil).Abs() >= adviceModelLife
	r.mu.Unlock()
	if !due {
		return
	}
	fitted := fitAdviceModel(sampleOf(trace, window), window, r.weights, r.zone)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.adviceModel, r.fittedUntil = fitted, window.End
}

func (r *Room) window(now time.Time) timeline.Span {
	return timeline.Span{Start: timeline.Midnight(now, -RoomDays, r.zone), End: timeline.Midnight(now, 0, r.zone)}
}

// LearnHabits is the part of Learn that a head start needs.
func (r *Room) LearnHabits(trace timeline.Trace, now time.Time) {
	window := r.window(now)
	learned := newGroup(nil)
	var headStart *HeadStart
	if sample := sampleOf(trace, window); len(sample) >= MinRoom {
		habits := pool(sample, window, r.zone, learned)
		headStart = newHeadStart(habits, window.End.In(r.zone))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.headStart, r.group.returns, r.group.use = headStart, learned.returns, learned.use
}

// HeadStart returns the same value until the next Learn. It is nil unless
// MinRoom machines have had some days of use.
func (r *Room) HeadStart() *HeadStart {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.headStart
}

// Advise takes a census, about once a minute, and returns the advice for every
// report until the next. That is nil if there is no head start, or if fewer than
// MinRoom machines are known. Its cost does not depend on the room's size.
func (r *Room) Advise(census Census, now time.Time) *Advice {
	r.mu.Lock()
	defer r.mu.Unlock()
	c, since := r.group, now.Sub(r.counted)
	if r.headStart == nil || census.Known < MinRoom {
		return nil
	}
	if since < 0 || since > AdviceLife {
		// Arrivals in time that was not watched say nothing of the present.
		c.recent = newGroup(nil).recent
	} else {
		c.recent.pass(since.Minutes(), r.expected*since.Minutes(), float64(max(0, census.Arrivals)))
	}
	known, present := float64(census.Known), float64(min(max(0, census.Present), census.Known))
	var x [groupCount]float64
	usualReturns, usualPresent := c.putUsual(x[:], weekSlotAt(timeline.LocalAt(now, r.zone)))
	c.putLive(x[len(levels{}):], present, known, usualPresent)
	r.counted, r.expected = now, usualReturns*(known-present)
	return r.adviceModel.advice(x[:])
}

// Censuses returns what a hub would have counted at the end of each minute of
// the span.
func Censuses(members timeline.Trace, span timeline.Span) []Census {
	c := group{members: members}
	c.count(span)
	censuses := make([]Census, 0, len(c.changes))
	known, present := c.changes[0].known, c.changes[0].present
	for _, change := range c.changes[1:] {
		known, present = known+change.known, present+change.present
		censuses = append(censuses, Census{Known: int(known), Present: int(present), Arrivals: int(change.returns)})
	}
	return censuses
}

const (
	// A machine counts toward MinRoom once it has been watched for so long, and used so
	// often. Otherwise a room with four unused machines would give away the habits of
	// the fifth.
	memberWatched   = 2 * timeline.Day
	memberPresences = 3
	// pooledMachines is how many machines' evidence a head start is scaled to. The
	// weights were fitted to single machines, whose habits are never as sharp
	// as a whole room's.
	pooledMachines = 3
)

// sampleOf returns the machines that count, or RoomSample of them evenly spaced.
func sampleOf(trace timeline.Trace, window timeline.Span) timeline.Trace {
	var members timeline.Trace
	for _, machine := range trace {
		if len(machine.Presences.Touching(window)) < memberPresences {
			continue
		}
		seen := timeline.Span{Start: timeline.Later(window.Start, machine.Presences[0].Start), End: window.End}
		if seen.Duration()-machine.Gaps.Clip(seen).Duration() >= memberWatched {
			members = append(members, machine)
		}
	}
	return evenly(members, RoomSample)
}

func evenly(members timeline.Trace, most int) timeline.Trace {
	sample := make(timeline.Trace, min(len(members), most))
	for i := range sample {
		sample[i] = members[i*len(members)/len(sample)]
	}
	return sample
}

// pool returns the habits of the sample's average machine, and adds the same days to
// those of the group.
func pool(sample timeline.Trace, window timeline.Span, zone *time.Location, g *group) *[habitCount]habit {
	p := pooling{zone: zone, first: timeline.LocalAt(window.Start, zone).Day(), days: make([][habitCount]tally, RoomDays)}
	for _, machine := range sample {
		p.add(machine, window)
	}
	habits, scale := newHabits(), pooledMachines/float64(len(sample))
	for n := range p.days {
		day, weekday := &p.days[n], (p.first+n)%7
		g.returns.learn(weekday, &day[allReturns])
		g.use.learn(weekday, &day[presence])
		for i := range habits {
			floats.Scale(scale, day[i].events[:])
			floats.Scale(scale, day[i].minutes[:])
			habits[i].learn(weekday, &day[i])
		}
	}
	return &habits
}

// pooling sums machines' tallies for each local day from first on.
type pooling struct {
	zone  *time.Location
	first int
	days  [][habitCount]tally
}

func (p *pooling) add(machine timeline.Machine, window timeline.Span) {
	var last timeline.Segment
	for segment := range machine.Segments(window) {
		if segment.Kind == timeline.Presence && last.Kind == timeline.Absence {
			day, slot := p.at(timeline.LocalAt(segment.Start, p.zone))
			day[allReturns].count(slot, 1, 0)
			day[returnsAfter(int64(last.Duration().Seconds()))].count(slot, 1, 0)
		}
		last = segment
		if segment.Kind != timeline.Gap {
			p.watch(segment)
		}
	}
}

// watch counts the minutes of a presence or an absence.
func (p *pooling) watch(segment timeline.Segment) {
	var elapsed int64
	for stretch := range timeline.Stretches(segment.Span, p.zone) {
		for from := stretch.From; from < stretch.To; {
			to := min(stretch.To, from-from%slotSeconds+slotSeconds)
			minutes := float64(to-from) / 60
			day, slot := p.at(from)
			if segment.Kind == timeline.Presence {
				day[presence].count(slot, minutes, minutes)
			} else {
				day[presence].count(slot, 0, minutes)
				day[allReturns].count(slot, 0, minutes)
				day[returnsAfter(elapsed)].count(slot, 0, minutes)
			}
			elapsed, from = elapsed+int64(to-from), to
		}
	}
}

// at clamps the day, since a clock that changes at midnight can show one more.
func (p *pooling) at(local timeline.Local) (day *[habitCount]tally, slot int) {
	return &p.days[min(max(local.Day()-p.first, 0), len(p.days)-1)], weekSlotAt(local).slot
}
