package placement

import (
	"errors"
	"slices"

	"sublet/internal/model/regress"
)

// SpikyShare is the share of probes, lost or spiked, above which a path is spiky.
const SpikyShare = 0.01

// Path is the profile of a network path.
type Path struct {
	// From is empty for a profile that stands for every path to To.
	From string `json:"from,omitempty"`
	To   string `json:"to"`
	// Spikes counts the probes that took over ten times the most common delay.
	Sent   int `json:"sent"`
	Lost   int `json:"lost"`
	Spikes int `json:"spikes"`
}

// Check returns an error if the counts cannot be those of a profile.
func (p Path) Check() error {
	if p.Sent < 1 || p.Lost < 0 || p.Spikes < 0 || p.Lost > p.Sent-p.Spikes {
		return errors.New("a profile must have sent at least one probe, and as many as were lost or spiked")
	}
	return nil
}

// spikes holds, for each machine, those to which its path is spiky. The name ""
// stands for all.
type spikes map[string][]string

func spikesOf(paths []Path) spikes {
	s := spikes{}
	for _, p := range paths {
		if float64(p.Lost+p.Spikes) > SpikyShare*float64(p.Sent) {
			s[p.To], s[p.From] = append(s[p.To], p.From), append(s[p.From], p.To)
		}
	}
	return s
}

// between reports whether a machine has a spiky path to any of those taken.
func (s spikes) between(machine string, taken map[string]bool) bool {
	return slices.ContainsFunc(s[machine], func(other string) bool { return other == "" || taken[other] })
}

// avoid goes down the ranking, and takes up to count machines that have no spiky
// path to each other. If there are too few, it fills up with those that it passed
// over, and returns how many of those it took.
func (s spikes) avoid(ranking []rated, count int, usable func(string) bool) (chosen []rated, spiky int) {
	var passed []rated
	taken := map[string]bool{}
	for _, r := range ranking {
		switch {
		case len(chosen) == count:
			return chosen, 0
		case !usable(r.Name):
		case count > 1 && (r.chance == 0 || s.between(r.Name, taken)):
			passed = append(passed, r)
		default:
			chosen, taken[r.Name] = append(chosen, r), true
		}
	}
	for _, r := range passed[:min(len(passed), count-len(chosen))] {
		spiky += int(regress.Indicator(s.between(r.Name, taken)))
		chosen, taken[r.Name] = append(chosen, r), true
	}
	return chosen, spiky
}
