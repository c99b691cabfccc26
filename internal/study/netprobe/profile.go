package netprobe

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"sublet/internal/format/report"
)

const (
	// spikeFactor times the most common delay is where spikes begin.
	spikeFactor = 10
	// Delays count as the same within modeWidth, which is the paper's resolution,
	// or within a tenth of themselves if that is more.
	modeWidth = time.Millisecond
)

// Delay is a round trip, which is shown in milliseconds, to the microsecond.
type Delay time.Duration

func (d Delay) milliseconds() float64 { return math.Round(float64(d)/float64(time.Microsecond)) / 1000 }

// String gives the milliseconds, without their unit.
func (d Delay) String() string { return fmt.Sprintf("%.3f", d.milliseconds()) }

// MarshalJSON writes the milliseconds.
func (d Delay) MarshalJSON() ([]byte, error) { return json.Marshal(d.milliseconds()) }

// Profile sums up a path. Its delays are of the replies that came in time, and are
// nil if there were none. The lost probes include the late ones.
type Profile struct {
	// Route is for the caller to fill in, with the names that it was given.
	Route          []string `json:"route"`
	Sent           int      `json:"sent"`
	Received       int      `json:"received"`
	Lost           int      `json:"lost"`
	Late           int      `json:"late"`
	Duplicates     int      `json:"duplicates"`
	Reordered      int      `json:"reordered"`
	Loss           float64  `json:"loss"`
	Mode           *Delay   `json:"mode_ms"`
	Min            *Delay   `json:"min_ms"`
	Mean           *Delay   `json:"mean_ms"`
	Max            *Delay   `json:"max_ms"`
	Spikes         int      `json:"spikes"`
	SpikeFrequency float64  `json:"spike_frequency"`
	SpikeMean      *Delay   `json:"spike_mean_ms"`
	LostProbes     []int    `json:"lost_probes"`
	LateProbes     []int    `json:"late_probes"`
	SpikeProbes    []int    `json:"spike_probes"`
}

// NewProfile sums up a measurement.
func NewProfile(probes []Probe) Profile {
	p := Profile{Sent: len(probes), LostProbes: []int{}, LateProbes: []int{}, SpikeProbes: []int{}}
	var delays, spikes []time.Duration
	for _, probe := range probes {
		p.Duplicates += probe.Duplicates
		if probe.Reordered {
			p.Reordered++
		}
		if probe.Fate == Late {
			p.LateProbes = append(p.LateProbes, probe.Number)
		}
		if probe.Fate == Answered {
			delays = append(delays, probe.Delay)
		} else {
			p.LostProbes = append(p.LostProbes, probe.Number)
		}
	}
	if len(delays) > 0 {
		slices.Sort(delays)
		p.Mode, p.Mean = new(Delay(commonDelay(delays))), meanDelay(delays)
		p.Min, p.Max = new(Delay(delays[0])), new(Delay(delays[len(delays)-1]))
	}
	for _, probe := range probes {
		if p.IsSpike(probe) {
			p.SpikeProbes, spikes = append(p.SpikeProbes, probe.Number), append(spikes, probe.Delay)
		}
	}
	sent := float64(max(1, p.Sent))
	p.Received, p.Lost, p.Late, p.Spikes = len(delays), len(p.LostProbes), len(p.LateProbes), len(spikes)
	p.Loss, p.SpikeFrequency, p.SpikeMean = float64(p.Lost)/sent, float64(p.Spikes)/sent, meanDelay(spikes)
	return p
}

// Reached reports whether any reply came, even a late one.
func (p Profile) Reached() bool { return p.Received+p.Late > 0 }

// IsSpike reports whether one of the profile's probes came back in time, but took
// over ten times the most common delay.
func (p Profile) IsSpike(probe Probe) bool {
	// A clock too coarse to show the common delay cannot show what is ten times it.
	return probe.Fate == Answered && *p.Mode > 0 && Delay(probe.Delay) > *p.Mode*spikeFactor
}

// String describes the profile for people.
func (p Profile) String() string {
	var text report.Text
	text.Line("%d sent, %d lost (%s), of which %d came late; %d reordered, %s.",
		p.Sent, p.Lost, report.Percent(p.Loss), p.Late, p.Reordered, report.Count(p.Duplicates, "duplicate"))
	if p.Received == 0 {
		return text.String()
	}
	text.Line("The most common delay is %s ms (least %s, mean %s, most %s).", p.Mode, p.Min, p.Mean, p.Max)
	if p.Spikes == 0 {
		return text.String() + "No spikes.\n"
	}
	text.Line("%s (%s of probes), of %s ms on average.", report.Count(p.Spikes, "spike"), report.Percent(p.SpikeFrequency), p.SpikeMean)
	return text.String()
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

// meanDelay returns nil if there are no delays.
func meanDelay(delays []time.Duration) *Delay {
	if len(delays) == 0 {
		return nil
	}
	var sum float64
	for _, delay := range delays {
		sum += float64(delay)
	}
	return new(Delay(sum / float64(len(delays))))
}
