package synth

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// calendarStream sets the calendars' random numbers apart from the members'.
const calendarStream = 1 << 63

// calendar returns, for each day of a member, the real day that sets its pace.
// That is the same day of the week wherever the log has one.
func (m *Model) calendar(seed uint64, member int, scale Scale) []int {
	rng := rand.New(rand.NewPCG(seed, calendarStream|uint64(member/2)))
	// The log's last day is cut short, so it is a model only for a member's last.
	whole := max(1, m.dayOf(m.first+m.span))
	days := make([]int, (m.length(scale)+day-1)/day)
	var weeks []int
	if scale.Days == 0 {
		// The days after the last whole week keep their place, so that none is lost.
		weeks = append(resampleWeeks(rng, whole/7, member%2), whole/7)
		for d := range days {
			days[d] = weeks[d/7]*7 + d%7
		}
		return days
	}
	for len(weeks)*7 < len(days) {
		weeks = append(weeks, resampleWeeks(rng, (whole+6)/7, member%2)...)
	}
	for d := range days {
		days[d] = weeks[d/7]*7 + d%7
		switch {
		case days[d] < whole:
		case d%7 < whole:
			days[d] = d%7 + 7*rng.IntN((whole-d%7+6)/7)
		default:
			days[d] = rng.IntN(whole)
		}
	}
	return days
}

// resampleWeeks shuffles two copies of a log's weeks, and returns half 0 or 1. So a
// member may have a week twice or not at all, but a pair has each just twice, and
// the ensemble's means do not drift. Weeks stay together in blocks, because a
// backlog can take weeks to build up.
func resampleWeeks(rng *rand.Rand, weeks, half int) []int {
	if weeks == 0 {
		return nil
	}
	block := int(math.Round(math.Cbrt(float64(weeks))))
	var blocks [][]int
	for range 2 {
		ring, from := make([]int, weeks), rng.IntN(weeks)
		for i := range ring {
			ring[i] = (from + i) % weeks
		}
		blocks = slices.AppendSeq(blocks, slices.Chunk(ring, block))
	}
	rng.Shuffle(len(blocks), func(i, j int) { blocks[i], blocks[j] = blocks[j], blocks[i] })
	return slices.Concat(blocks...)[half*weeks:][:weeks]
}

// dayOf counts days of 24 hours from the first real job.
func (m *Model) dayOf(submit time.Duration) int { return int((submit - m.first) / day) }

// zoneOffset is how far the site's clock is ahead of UTC at a submit time.
func (m *Model) zoneOffset(submit time.Duration) time.Duration {
	_, offset := m.real.Start.Add(submit).Zone()
	return time.Duration(offset) * time.Second
}
