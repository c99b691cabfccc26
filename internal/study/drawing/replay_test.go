package drawing

import (
	"bytes"
	"encoding/xml"
	"image/png"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"sublet/internal/model/timeline"
)

func plotHours(from, to float64) timeline.Span {
	monday := time.Date(2025, 3, 3, 0, 0, 0, 0, time.UTC)
	return timeline.Span{Start: monday.Add(time.Duration(from * float64(time.Hour))), End: monday.Add(time.Duration(to * float64(time.Hour)))}
}

func smallPlot() ReplayPlot {
	return ReplayPlot{
		Curves: []Curve{{"timeout", []Point{{0.9, 0.6}, {0.5, 0.1}, {math.NaN(), 0}, {0.99, 40}}, Point{0.8, 0.4}}},
		Week:   plotHours(0, 168), Zone: time.UTC,
		Rows: []WeekRow{{
			Machine: timeline.Machine{
				Name:      "<a>&$x_1$\x00",
				Presences: timeline.Spans{plotHours(-2, 1), plotHours(9, 12), plotHours(33, 40), plotHours(170, 171)},
			},
			Leases: timeline.Spans{plotHours(-9, -2), plotHours(2, 9), plotHours(13, 32.9), plotHours(41, 170)},
		}},
	}
}

func TestPictureFormat(t *testing.T) {
	for path, want := range map[string]string{"a.png": "png", "b.c/A.SVG": "svg", "a.pdf": "", "png": ""} {
		if got, err := PictureFormat(path); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v", path, got, err)
		}
	}
}

func TestNamesStayTextInSVG(t *testing.T) {
	var picture bytes.Buffer
	if err := smallPlot().Write(&picture, "svg"); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(picture.String(), "NaN") {
		t.Error("a point that is no number was drawn")
	}
	var svg struct {
		Texts []string `xml:"g>text"`
	}
	if err := xml.Unmarshal(picture.Bytes(), &svg); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"<a>&$x_1$\ufffd ", "timeout", "Sun 9 Mar", "80%"} {
		if !slices.Contains(svg.Texts, want) {
			t.Errorf("%q is not among %q", want, svg.Texts)
		}
	}
}

func TestAPartWithNothingToShowIsLeftOut(t *testing.T) {
	height := func(p ReplayPlot) int {
		var picture bytes.Buffer
		if err := p.Write(&picture, "png"); err != nil {
			t.Fatal(err)
		}
		config, err := png.DecodeConfig(&picture)
		if err != nil {
			t.Fatal(err)
		}
		return config.Height
	}
	both := smallPlot()
	curves, week := height(ReplayPlot{Curves: both.Curves}), height(ReplayPlot{Week: both.Week, Zone: both.Zone, Rows: both.Rows})
	if got := height(both); got != curves+week || height(ReplayPlot{}) != curves {
		t.Errorf("the heights are %d, %d and %d", got, curves, week)
	}
}

func TestOnlyTheWeeksDisturbedReturnsAreMarked(t *testing.T) {
	p := smallPlot()
	if got := p.Rows[0].disturbed(p.Week); !slices.Equal(got, []time.Time{plotHours(9, 9).Start}) {
		t.Errorf("got %v", got)
	}
}
