package preload_test

import (
	"math"
	"testing"
	"time"

	"sublet/internal/model/preload"
	"sublet/internal/study/preloadsim"
)

// Under Poisson arrivals the chance of k or more requests is known.
func TestTheForecastLearnsPoissonChances(t *testing.T) {
	model := preloadsim.Poisson{Requests: 6000, Rate: 0.25, Images: 3, Seed: 1}
	images, err := preloadsim.LoadTimes{Usual: 12 * time.Minute}.Catalogue(model.Names())
	if err != nil {
		t.Fatal(err)
	}
	p, err := preload.NewPlanner(preload.Settings{}, images)
	if err != nil {
		t.Fatal(err)
	}
	var mean [3]float64
	for i, request := range model.Draw() {
		p.Observe(request)
		for k := range mean {
			if i >= 3000 {
				mean[k] += p.Chance("generated-1", k+1) / 3000
			}
		}
	}
	for k, want := range []float64{1 - 1/math.E, 1 - 2/math.E, 1 - 2.5/math.E} {
		if math.Abs(mean[k]-want) > 0.04 {
			t.Errorf("the chance of %d or more is %.3f, want %.3f", k+1, mean[k], want)
		}
	}
}
