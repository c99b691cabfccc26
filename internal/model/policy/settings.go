package policy

import (
	"fmt"
	"strings"
	"time"

	"sublet/internal/model/forecast"
	"sublet/internal/model/forecast/hazard"
	"sublet/internal/model/timeline"
)

// MaxLead is the longest lead that a policy can be asked about.
const MaxLead = 4 * time.Hour

// The costs that can be set, in minutes.
const (
	minCost = 1.0
	maxCost = 1e7
)

// Settings choose a policy and set its knobs.
type Settings struct {
	Name string
	// Zone is the local time by which habits are kept.
	Zone *time.Location
	// Timeout is the recruitment threshold, or negative for the policy's own.
	Timeout time.Duration
	// Calendar overrules any policy at the times that it marks.
	Calendar timeline.Calendar

	// Cost is the minutes of guest time that one disturbed return is worth.
	Cost float64
	// Solo gives each machine of a trace only its own history.
	Solo    bool
	Weights hazard.Weights
	// Advice and HeadStart give each machine of a trace its own history, and
	// that part of what a hub would have sent it.
	Advice, HeadStart bool
	// NewcomerDays, unless it is zero, has a trace's machines replaced by new
	// ones, which are judged by so many first days.
	NewcomerDays int

	// Granularity is the length of a slot of the probability set.
	Granularity time.Duration
	// Low and High are the water marks, in percent.
	Low, High float64

	Office Office
}

// Defaults returns the default policy, with each knob at its default. The water
// marks are the published ones.
func Defaults(zone *time.Location) Settings {
	return Settings{
		Name: "hazard", Zone: zone, Timeout: -1, Cost: 120, Weights: hazard.DefaultWeights(),
		Granularity: time.Minute, Low: 20, High: 50, Office: DefaultOffice(),
	}
}

type kind struct {
	name    string
	timeout time.Duration
	knob    Knob
	make    func(Settings) Policy
}

func kinds() []kind {
	const usual = 10 * time.Minute
	return []kind{
		{"hazard", 5 * time.Minute, costKnob(), newHazard},
		{"watermark", usual, marksKnob(), newWatermark},
		{"timeout", usual, TimeoutKnob(), func(Settings) Policy { return timeout{} }},
		{"timetable", usual, officeKnob(), func(s Settings) Policy { return newTimetable(s.Office, s.Zone) }},
		{"lz", usual, costKnob(), newLZ},
		{"two-week", usual, TimeoutKnob(), newTwoWeek},
		{"hmm", usual, TimeoutKnob(), newHMM},
	}
}

// Names lists the policies, the default first.
func Names() []string {
	var names []string
	for _, k := range kinds() {
		names = append(names, k.name)
	}
	return names
}

// kind returns the zero kind for an unknown name.
func (s Settings) kind() kind {
	for _, k := range kinds() {
		if k.name == s.Name {
			return k
		}
	}
	return kind{}
}

// Check returns an error that names the first setting that cannot be used.
func (s Settings) Check() error {
	if s.kind().make == nil {
		return fmt.Errorf("--policy: there is no policy %q; choose from %s", s.Name, strings.Join(Names(), ", "))
	}
	if usable := minCost <= s.Cost && s.Cost <= maxCost; !usable {
		return fmt.Errorf("--cost: %v is not a number of minutes from %.0f to %.0f", s.Cost, minCost, maxCost)
	}
	if s.NewcomerDays < 0 || s.NewcomerDays > MaxNewcomerDays {
		return fmt.Errorf("--newcomer: %d is not a number of days from 1 to %d", s.NewcomerDays, MaxNewcomerDays)
	}
	if err := forecast.CheckGranularity(s.Granularity); err != nil {
		return fmt.Errorf("--granularity: %w", err)
	}
	if ordered := 0 <= s.Low && s.Low <= s.High && s.High <= 100; !ordered {
		return fmt.Errorf("--low %v and --high %v must be percentages, with low no greater than high", s.Low, s.High)
	}
	return nil
}

// Threshold returns the recruitment threshold, which the lease applies.
func (s Settings) Threshold() time.Duration {
	if s.Timeout < 0 {
		return s.kind().timeout
	}
	return s.Timeout
}

func (s Settings) heeding(calendar timeline.Calendar, p Policy) Policy {
	if len(calendar) == 0 {
		return p
	}
	return withCalendar(p, calendar, s.Zone)
}
