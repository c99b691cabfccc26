package week

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"sublet/internal/model/timeline"
)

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
