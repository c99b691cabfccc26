package netprobe

import (
	"slices"
	"time"
)

const (
	// spikeFactor times the most common delay is where spikes begin.
	spikeFactor = 10
	// Delays count as the same within modeWidth, which is the paper's resolution,
	// or within a tenth of themselves if that is more.
	modeWidth = time.Millisecond
)

// Profile is the character of a path. Its delays are of the replies that came
// in time, and are zero if there were none.
type Profile struct {
	Sent, Received        int
	Duplicates, Reordered int
	// Lost, Late and Spikes are the numbers of probes. Lost includes Late.
	Lost, Late, Spikes   []int
	Mode, Min, Mean, Max time.Duration
	SpikeMean            time.Duration
}

// IsSpike reports whether a probe came back in time, but took over ten times the
// most common delay.
func (p Profile) IsSpike(probe Probe) bool {
	// A clock too coarse to show the common delay cannot show what is ten times it.
	return probe.Fate == Answered && p.Mode > 0 && probe.Delay > spikeFactor*p.Mode
}

// NewProfile sums up a measurement.
func NewProfile(probes []Probe) Profile {
	p := Profile{Sent: len(probes), Lost: []int{}, Late: []int{}, Spikes: []int{}}
	var delays, spikes []time.Duration
	for _, probe := range probes {
		p.Duplicates += probe.Duplicates
		if probe.Reordered {
			p.Reordered++
		}
		if probe.Fate == Late {
			p.Late = append(p.Late, probe.Number)
		}
		if probe.Fate == Answered {
			delays = append(delays, probe.Delay)
		} else {
			p.Lost = append(p.Lost, probe.Number)
		}
	}
	if p.Received = len(delays); p.Received == 0 {
		return p
	}
	slices.Sort(delays)
	p.Mode, p.Min, p.Mean, p.Max = commonDelay(delays), delays[0], meanDelay(delays), delays[len(delays)-1]
	for _, probe := range probes {
		if p.IsSpike(probe) {
			p.Spikes, spikes = append(p.Spikes, probe.Number), append(spikes, probe.Delay)
		}
	}
	p.SpikeMean = meanDelay(spikes)
	return p
}

// commonDelay returns the median of the largest group of delays that count as
// the same. The window slides, so no edge of a bin can split a group.
func commonDelay(sorted []time.Duration) time.Duration {
	var largest []time.Duration
	end := 0
	for start, least := range sorted {
		for end < len(sorted) && sorted[end] <= least+max(modeWidth, least/10) {
			end++
		}
		if end-start > len(largest) {
			largest = sorted[start:end]
		}
	}
	return largest[len(largest)/2]
}

func meanDelay(delays []time.Duration) time.Duration {
	var sum float64
	for _, delay := range delays {
		sum += float64(delay)
	}
	return time.Duration(sum / float64(max(1, len(delays))))
}
