package drawing

import (
	"image/png"
	"reflect"
	"strings"
	"testing"
)

func TestHistogramsShareTheirBins(t *testing.T) {
	got := Histograms("Sizes", 1, func(x float64) float64 { return x / 10 }, map[float64]int{10: 1, 12: 2, 30: 1}, map[float64]int{40: 5}, nil)
	want := DensityPanel{Title: "Sizes", From: 0.5, To: 4.5, Shares: [][]float64{{0.75, 0, 0.25, 0}, {0, 0, 0, 1}, {0, 0, 0, 0}}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestADensityPlotDrawsOneValueOrNone(t *testing.T) {
	same := func(x float64) float64 { return x }
	picture := DensityPlot{Names: []string{"real", "<drawn>"}, Panels: []DensityPanel{
		Histograms("One", 1, same, map[float64]int{5: 1}, map[float64]int{5: 2}), Histograms("None", 1, same, nil, nil),
	}}
	var svg, bitmap strings.Builder
	if err := picture.Write(&svg, "svg"); err != nil || !strings.Contains(svg.String(), "&lt;drawn&gt;") || strings.Contains(svg.String(), "NaN") {
		t.Errorf("%v: %s", err, svg.String())
	}
	if err := picture.Write(&bitmap, "png"); err != nil {
		t.Fatal(err)
	}
	if _, err := png.Decode(strings.NewReader(bitmap.String())); err != nil {
		t.Error(err)
	}
}
