package hazard

import (
	"math"

	"sublet/internal/model/timeline"
)

const (
	slotSeconds = 600
	slots       = timeline.DaySeconds / slotSeconds
	// negligible counts are dropped before they fade into subnormal numbers,
	// with which some processors are a hundred times slower.
	negligible = 1e-30
)

// weekSlot is a slot of the local week.
type weekSlot struct{ weekday, slot int }

func weekSlotAt(l timeline.Local) weekSlot {
	return weekSlot{l.Day() % 7, int(l % timeline.DaySeconds / slotSeconds)}
}

// weekend is 1 on Saturday and Sunday, and otherwise 0.
func (m weekSlot) weekend() int { return m.weekday / 5 }

// later returns the slot so many slots on.
func (m weekSlot) later(by int) weekSlot {
	return weekSlot{(m.weekday + (m.slot+by)/slots) % 7, (m.slot + by) % slots}
}

// tally counts events in each slot of a day, and the minutes in which one could
// have happened.
type tally struct{ events, minutes [slots]float64 }

func (t *tally) count(slot int, events, minutes float64) {
	t.events[slot] += events
	t.minutes[slot] += minutes
}

// smoothing says how a habit is estimated.
type smoothing struct {
	// halfLife is in days, and width is the kernel's, in minutes.
	halfLife, width float64
	// shrink is how many events of evidence each level takes from the one before.
	shrink float64
	// prior is the rate, a minute, that is assumed with no history.
	prior float64
}

// habit is a rate by time of day. It is estimated for all days, for working days
// and weekends, and for each weekday, each level shrunk toward the one before.
type habit struct {
	smoothing
	events, minutes float64
	all             tally
	dayType         [2]tally
	weekday         [7]tally
	// roomPrior is the room's habit, while the machine has a head start.
	roomPrior roomPrior
}

// learn adds one day.
func (h *habit) learn(weekday int, day *tally) {
	var events, minutes float64
	for i := range slots {
		events, minutes = events+day.events[i], minutes+day.minutes[i]
	}
	// A row fades by the days that pass, on average, between its updates.
	fade := func(days float64) float64 { return math.Exp2(-days / h.halfLife) }
	h.events, h.minutes = h.events*fade(1)+events, h.minutes*fade(1)+minutes

	decay := math.Exp(-slotSeconds / 60 / h.width)
	smooth := tally{convolve(&day.events, decay), convolve(&day.minutes, decay)}
	weekend := weekSlot{weekday: weekday}.weekend()
	h.all.add(&smooth, fade(1))
	h.dayType[weekend].add(&smooth, fade([...]float64{7.0 / 5, 7.0 / 2}[weekend]))
	h.weekday[weekday].add(&smooth, fade(7))
}

func (t *tally) add(day *tally, fade float64) {
	for i := range slots {
		t.events[i] = t.events[i]*fade + day.events[i]
		t.minutes[i] = t.minutes[i]*fade + day.minutes[i]
	}
}

// convolve convolves a day, around midnight, with a kernel that is 1 at its centre
// and falls by decay with each slot.
func convolve(day *[slots]float64, decay float64) (smooth [slots]float64) {
	var forward, backward float64
	for i := range slots {
		forward, backward = forward*decay+day[i], backward*decay+day[slots-1-i]
	}
	for i := range slots {
		forward, backward = forward*decay+day[i], backward*decay
		smooth[i] += forward
		smooth[slots-1-i] += backward
		backward += day[slots-1-i]
	}
	return smooth
}

// levels is a habit at one slot: its overall rate over the prior, and then
// each level over the one before.
type levels [4]float64

func (l levels) putLogs(x []float64) {
	for i, ratio := range l {
		x[i] = math.Log(ratio)
	}
}

// at returns the levels, and the rate that they come to.
func (h *habit) at(m weekSlot) (l levels, rate float64) {
	const overallShrink = 3
	toward, priorStrength := h.roomPrior.at(m)
	shrunk := func(level int, events, expected, shrink float64) float64 {
		return (events + shrink*priorStrength) / (expected + shrink*priorStrength/toward[level])
	}
	ratio := shrunk(0, h.events, h.minutes*h.prior, overallShrink)
	l[0], rate = ratio, h.prior*ratio
	for i, row := range [...]*tally{&h.all, &h.dayType[m.weekend()], &h.weekday[m.weekday]} {
		ratio = shrunk(i+1, row.events[m.slot], row.minutes[m.slot]*rate, h.shrink)
		l[i+1], rate = ratio, rate*ratio
	}
	return l, rate
}

// recentRatio compares the events of the recent past with those expected.
type recentRatio struct {
	// halfLife is in minutes, and damping in events.
	halfLife, damping float64
	seen, expected    float64
}

// recentRatios are those of three half-lives.
type recentRatios [3]recentRatio

// pass lets time go by, in which so many events were expected and seen.
func (r *recentRatios) pass(minutes, expected, seen float64) {
	for i := range r {
		s := &r[i]
		// This is close to the exponential for a step, and cheaper.
		fade := 1 / (1 + minutes*math.Ln2/s.halfLife)
		s.seen, s.expected = s.seen*fade+seen, s.expected*fade+expected
		if s.seen < negligible {
			s.seen = 0
		}
		if s.expected < negligible {
			s.expected = 0
		}
	}
}

func (r *recentRatios) putLogs(x []float64) {
	for i := range r {
		x[i] = math.Log((r[i].seen + r[i].damping) / (r[i].expected + r[i].damping))
	}
}
