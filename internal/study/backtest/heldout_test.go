package backtest

import (
	"flag"
	"testing"
	"time"

	"sublet/internal/model/forecast/week"
	"sublet/internal/model/placement"
	"sublet/internal/model/timeline"
	"sublet/test/testenv/sites"
)

var traceFolder = flag.String("traces", "", "a folder of NAME.csv.gz and NAME.gaps.csv")

// holdOut checks each real trace with the weights that the others give.
func holdOut[W any](t *testing.T, fit func([]timeline.Site) (W, error), check func(*testing.T, timeline.Site, W)) {
	all := sites.Read(t, *traceFolder)
	for _, held := range all {
		var others []timeline.Site
		for _, site := range all {
			if site.Name != held.Name {
				others = append(others, site.Site)
			}
		}
		t.Run(held.Name, func(t *testing.T) {
			weights, err := fit(others)
			if err != nil {
				t.Fatal(err)
			}
			check(t, held.Site, weights)
		})
	}
}

func beatsFrequency(t *testing.T, site timeline.Site, weights week.Weights) {
	s := Forecasts(week.Blend, weights, site, nil)
	brier, baseline := s.All.Errors.Brier(), s.All.Baseline.Brier()
	t.Logf("Brier %.4f, frequency %.4f, %.1f%% better; worst tenth %.1f points", brier, baseline, 100-100*brier/baseline, worstTenth(&s.Hours))
	for k, n := range StayHours() {
		t.Logf("free for %d h: Brier %.4f, worst tenth %.1f; as a product %.4f, %.1f", n,
			s.Stays[k].Total().Brier(), worstTenth(&s.Stays[k]), s.Products[k].Total().Brier(), worstTenth(&s.Products[k]))
	}
	if brier > baseline {
		t.Error("worse than frequency")
	}
}

func likelyChoicesHold(t *testing.T, site timeline.Site, weights *placement.Weights) {
	trial := Trial{Count: min(10, (len(site.Trace)+3)/4), Length: 4 * time.Hour}
	result, err := Placements(trial, weights, site, func(_, _ int64) {}).Report()
	if err == nil {
		err = result.Describe(t.Output())
	}
	if err != nil {
		t.Fatal(err)
	}
	if result.Likely > 0 && result.LikelyHeld < 0.75 {
		t.Error("too few of the likely choices held")
	}
}

func TestHeldOutForecasts(t *testing.T) { holdOut(t, week.Fit, beatsFrequency) }

func TestHeldOutPlacements(t *testing.T) { holdOut(t, placement.Fit, likelyChoicesHold) }

// The weights are fitted to one room of a generated office, and scored on two others.
func TestFittedWeightsServeOtherRooms(t *testing.T) {
	office := sites.Office(30, 200)
	seen, unseen := []timeline.Site{{Trace: office[:10], Zone: time.UTC}}, timeline.Site{Trace: office[10:], Zone: time.UTC}
	forecasting, weekErr := week.Fit(seen)
	placing, placeErr := placement.Fit(seen)
	if weekErr != nil || placeErr != nil {
		t.Fatal(weekErr, placeErr)
	}
	beatsFrequency(t, unseen, forecasting)
	unseen.Trace = unseen.Trace.Before(sites.Hours(0, 70*24).End)
	likelyChoicesHold(t, unseen, placing)
}
