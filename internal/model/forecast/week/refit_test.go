package week

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"sublet/internal/model/timeline"
	"sublet/test/testenv/sites"
)

var traceFolder = flag.String("traces", "", "a folder of NAME.csv.gz and NAME.gaps.csv, for TestRefit")

type lesson struct {
	sites.Site
	learned weights
}

// plainWeights take a machine's usual rate as it is, and hours as independent.
// They know only that someone who is there now tends to stay, which the few
// trials at the shortest leads would be slow to teach.
func plainWeights() weights {
	return weights{features{0: 1, 33: -0.7, 35: 1, 36: 0.7, 37: 1}, [stayFeatures]float64{1}}
}

func learnFrom(site sites.Site) lesson {
	b, end := newBlend(site.Trace, site.Zone, plainWeights()), site.Trace.Extent().End
	newWalk(site.Trace, end, site.Zone).advance(end, b)
	return lesson{site, weights{features(b.hourly.weights), [stayFeatures]float64(b.stay.weights)}}
}

// meanWeights leaves out traces too short to have moved the weights far.
func meanWeights(lessons []lesson) (mean weights) {
	lessons = slices.DeleteFunc(slices.Clone(lessons), func(l lesson) bool { return l.Trace.Extent().Duration() < 26*timeline.Week })
	if len(lessons) == 0 {
		return plainWeights()
	}
	for _, l := range lessons {
		floats.AddScaled(mean.hourly[:], 1/float64(len(lessons)), l.learned.hourly[:])
		floats.AddScaled(mean.stay[:], 1/float64(len(lessons)), l.learned.stay[:])
	}
	return mean
}

// worstTenth returns the largest miss, in points, among the tenths that have
// 1,000 forecasts and 2% of them all.
func worstTenth(c *Calibration) (worst float64) {
	for _, tenth := range c {
		if tenth.Count >= max(1000, c.Total().Count/50) {
			worst = max(worst, 100*math.Abs(tenth.Forecast()-tenth.Observed()))
		}
	}
	return worst
}

// TestRefit prints new starting weights, and scores each trace from those that
// the others give.
func TestRefit(t *testing.T) {
	var lessons []lesson
	for _, site := range sites.Read(t, *traceFolder) {
		lessons = append(lessons, learnFrom(site))
	}
	mean := meanWeights(lessons)
	list := func(w []float64) string { return strings.ReplaceAll(fmt.Sprintf("%.2f", w), " ", ", ") }
	t.Logf("\nhourly: %s\nstay: %s", list(mean.hourly[:]), list(mean.stay[:]))
	for i, l := range lessons {
		others := meanWeights(slices.Delete(slices.Clone(lessons), i, i+1))
		s := score(newBlend(l.Trace, l.Zone, others), l.Trace, l.Zone, nil)
		brier, baseline := s.All.Errors.Brier(), s.All.Baseline.Brier()
		t.Logf("%s: Brier %.4f, frequency %.4f, %.1f%% better; worst tenth %.1f points", l.Name, brier, baseline, 100-100*brier/baseline, worstTenth(&s.Hours))
		for k, n := range StayHours() {
			t.Logf("  free for %d h: Brier %.4f, worst tenth %.1f; as a product %.4f, %.1f", n,
				s.Stays[k].Total().Brier(), worstTenth(&s.Stays[k]), s.Products[k].Total().Brier(), worstTenth(&s.Products[k]))
		}
		if brier > baseline {
			t.Errorf("%s: worse than frequency", l.Name)
		}
	}
}
