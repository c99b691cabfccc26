package hazard

import (
	"time"

	"gonum.org/v1/gonum/floats"

	"sublet/internal/model/timeline"
)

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
