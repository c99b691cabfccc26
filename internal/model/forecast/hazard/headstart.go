package hazard

import (
	"fmt"
	"math"
	"slices"
	"time"

	"sublet/internal/model/timeline"
)

const (
	headStartVersion = 1
	// HeadStartDays of a machine's own history leave nothing of a head start.
	HeadStartDays = 42
	// headStartStrength is how many times more evidence than usual it takes,
	// at first, to move a habit away from the room's.
	headStartStrength = 3
	// maxLogRatio bounds one level of a habit.
	maxLogRatio = 8
)

// A room's habit is sent as a table of logs: the overall level, and then a row of
// slots for all days, for each type of day, and for each weekday.
const roomPriorCount = 1 + (1+2+7)*slots

// places returns where each level of a slot lies in that table.
func (m weekSlot) places() [len(levels{})]int {
	row := func(n int) int { return 1 + n*slots + m.slot }
	return [...]int{0, row(0), row(1 + m.weekend()), row(3 + m.weekday)}
}

// HeadStart is a room's pooled habits, which are the prior of a machine that has
// little history of its own. It is about 30 kB of JSON, and must not be changed once
// it is taken.
type HeadStart struct {
	Version int `json:"version"`
	// Until is the end of the last day that it was learned from, and UTCOffset
	// is that of the clock by which its habits are kept, in seconds.
	Until     time.Time `json:"until"`
	UTCOffset int       `json:"utc_offset_s"`
	// Habits has a table of log ratios for each of a machine's habits.
	Habits [][]float64 `json:"habits"`
}

func newHeadStart(habits *[habitCount]habit, until time.Time) *HeadStart {
	_, offset := until.Zone()
	h := &HeadStart{Version: headStartVersion, Until: until.UTC(), UTCOffset: offset}
	for i := range habits {
		table := make([]float64, roomPriorCount)
		for n := range 7 * slots {
			m := weekSlot{}.later(n)
			ratios, _ := habits[i].at(m)
			for level, place := range m.places() {
				table[place] = quantise(math.Log(ratios[level]), maxLogRatio)
			}
		}
		h.Habits = append(h.Habits, table)
	}
	return h
}

// quantise bounds a log that leaves the hub, and rounds it to the nearest 0.05.
func quantise(log, limit float64) float64 { return math.Round(min(max(log, -limit), limit)*20) / 20 }

// Check returns an error if the head start cannot be used.
func (h *HeadStart) Check() error {
	switch {
	case h.Version != headStartVersion:
		return fmt.Errorf("the head start has version %d, and this sublet reads version %d", h.Version, headStartVersion)
	case h.UTCOffset < -timeline.DaySeconds || h.UTCOffset > timeline.DaySeconds:
		return fmt.Errorf("the head start's clock is %d s from UTC, which is over a day", h.UTCOffset)
	case len(h.Habits) != habitCount:
		return fmt.Errorf("the head start has %d habits, and needs %d", len(h.Habits), habitCount)
	}
	for i, table := range h.Habits {
		if len(table) != roomPriorCount {
			return fmt.Errorf("habit %d of the head start has %d numbers, and needs %d", i+1, len(table), roomPriorCount)
		}
		if at := slices.IndexFunc(table, func(log float64) bool { return math.IsNaN(log) || math.Abs(log) > maxLogRatio }); at >= 0 {
			return fmt.Errorf("habit %d of the head start holds %v, which is not a number from -%d to %[3]d", i+1, table[at], maxLogRatio)
		}
	}
	return nil
}

// roomPrior is a room's habit, as the prior toward which a machine's own is shrunk.
type roomPrior struct {
	table []float64
	// ahead is how many slots the room's clock is ahead, around the week.
	ahead int
	// share falls from 1 to 0 as the machine's own history grows.
	share float64
}

// at returns the levels to shrink toward, and their strength over the usual one.
func (b *roomPrior) at(m weekSlot) (toward levels, priorStrength float64) {
	if b.table == nil || b.share == 0 {
		return levels{1, 1, 1, 1}, 1
	}
	for level, place := range m.later(b.ahead).places() {
		toward[level] = math.Exp(b.share * b.table[place])
	}
	return toward, 1 + (headStartStrength-1)*b.share
}

// TakeHeadStart replaces any earlier head start, from the next step on. Nil, or
// one that fails its check, changes nothing.
func (f *Forecaster) TakeHeadStart(h *HeadStart) error {
	if h == nil {
		return nil
	}
	if err := h.Check(); err != nil {
		return err
	}
	_, own := h.Until.In(f.zone).Zone()
	ahead := (h.UTCOffset - own + timeline.WeekSeconds) / slotSeconds
	for i := range f.habits {
		f.habits[i].roomPrior = roomPrior{table: h.Habits[i], ahead: ahead}
	}
	f.fadeHeadStart()
	// The features of the slot under way must be worked out again.
	f.step.day = 0
	return nil
}

func (f *Forecaster) fadeHeadStart() {
	for i := range f.habits {
		f.habits[i].roomPrior.share = max(0, 1-float64(f.days)/HeadStartDays)
	}
}
