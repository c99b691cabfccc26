package week

import (
	_ "embed" // for the default weights
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"sublet/internal/model/regress"
	"sublet/internal/model/timeline"
)

// Weights are those from which Blend starts.
type Weights struct {
	hourly features
	stay   [stayFeatures]float64
}

// weightsFile names the features in the order in which they are worked out.
func weightsFile() regress.File {
	return regress.File{Version: 1, Decimals: 2, Regressions: []regress.Features{
		{Key: "hourly", Names: []string{
			"usual", "constant", "usual_hinge_low", "usual_hinge_high",
			"week_fast", "week_slow", "day_type", "day_type_fast", "day_type_slow", "around_medium", "around_slow",
			"room", "share", "room_weekday", "room_week_fast", "room_week_slow", "room_day_type_fast", "room_day_type_slow",
			"trend_fast", "trend_medium", "room_trend_fast", "room_trend_medium",
			"recent_fast_hours", "recent_medium_days", "recent_slow",
			"room_recent_fast_hours", "room_recent_medium_day", "room_recent_medium_days", "room_recent_slow",
			"missed", "missed_days", "missed_day", "weekend",
			"lead_hours", "lead_days", "present", "just_left", "short_break", "short_break_usual",
		}},
		{Key: "stay", Names: []string{"log_odds", "constant", "log_odds_hinge", "rise", "last", "recent", "missed", "missed_many"}},
	}}
}

//go:embed weights.json
var shipped []byte

// DefaultWeights returns those that sublet ships, which Fit gives for a library, a lab
// and an office.
func DefaultWeights() (w Weights) {
	weightsFile().MustUnmarshal(shipped, w.hourly[:], w.stay[:])
	return w
}

// MarshalJSON writes a weights file.
func (w Weights) MarshalJSON() ([]byte, error) { return weightsFile().Marshal(w.hourly[:], w.stay[:]) }

// plainWeights take a machine's usual rate as it is, and hours as independent. They
// know only that someone who is there now tends to stay, which would be slow to learn
// from the few examples at the shortest leads.
func plainWeights() Weights {
	return Weights{features{0: 1, 33: -0.7, 35: 1, 36: 0.7, 37: 1}, [stayFeatures]float64{1}}
}

// Fit returns the mean of the weights that Blend has learned by the end of each site.
// It owes nothing to the default weights, and leaves out the sites that are too short
// to have moved the weights far.
func Fit(sites []timeline.Site) (mean Weights, err error) {
	const leastWeeks = 26
	sites = slices.DeleteFunc(slices.Clone(sites), func(s timeline.Site) bool { return s.Trace.Extent().Duration() < leastWeeks*timeline.Week })
	if len(sites) == 0 {
		return mean, fmt.Errorf("fitting needs a trace of at least %d weeks", leastWeeks)
	}
	for _, site := range sites {
		b, end := newBlend(site.Trace, site.Zone, plainWeights()), site.Trace.Extent().End
		NewWalk(site.Trace, end, site.Zone).Advance(end, b)
		floats.AddScaled(mean.hourly[:], 1/float64(len(sites)), b.hourly.Weights)
		floats.AddScaled(mean.stay[:], 1/float64(len(sites)), b.stay.Weights)
	}
	return mean, nil
}
