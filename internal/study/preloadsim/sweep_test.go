package preloadsim

import (
	"slices"
	"testing"
)

func TestASweepListsItsValues(t *testing.T) {
	for spec, want := range map[string][]float64{
		"K": {1, 2, 3, 4, 5, 6}, "machines=9, 3": {9, 3}, "rate=0.1:0.3:0.1": {0.1, 0.2, 0.3}, "images=1:6:2": {1, 3, 5},
		"k=": nil, "k=1.5": nil, "k=0": nil, "k=3:1:1": nil, "k=1:2": nil, "k=1,2:3": nil, "k=1:1000:1": nil, "rate=NaN": nil, "size": nil,
	} {
		if _, got, err := ParseSweep(spec); !slices.Equal(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%q: got %v, %v; want %v", spec, got, err, want)
		}
	}
}

func FuzzParseSweep(f *testing.F) {
	f.Add("rate=0.1:1:0.3")
	f.Fuzz(func(t *testing.T, spec string) {
		if _, values, err := ParseSweep(spec); err == nil && (len(values) == 0 || len(values) > mostSweepValues || slices.Min(values) <= 0) {
			t.Errorf("%q gave %v", spec, values)
		}
	})
}
