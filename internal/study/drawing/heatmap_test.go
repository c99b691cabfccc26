package drawing

import (
	"bytes"
	"encoding/xml"
	"image/png"
	"regexp"
	"strings"
	"testing"
	"time"

	"sublet/test/testenv"
)

// heatSample covers the night on which 01:00 comes twice.
func heatSample(t *testing.T, names ...string) HeatMap {
	m := HeatMap{Title: "Title"}
	for i := range 6 {
		m.Hours = append(m.Hours, time.Date(2025, 10, 25, 22, 0, 0, 0, testenv.Zone(t, "Europe/Lisbon")).Add(time.Duration(i)*time.Hour))
	}
	for _, name := range names {
		m.Rows = append(m.Rows, HeatRow{name, []float64{0, 0.1, 0.3, 1, 0, 0.6}})
	}
	return m
}

func TestAHeatMapReadsWithoutColour(t *testing.T) {
	var plain, coloured strings.Builder
	m := heatSample(t, "a", "b\x1b[2J")
	if m.WriteText(&plain, false) != nil || m.WriteText(&coloured, true) != nil {
		t.Fatal("cannot write")
	}
	for _, line := range []string{"Sat 25 Oct  " + strings.Repeat(" ", 44) + "··░░\n", "Sun 26 Oct  ▒▒██▓▓\n", "a             ░ █\n"} {
		if !strings.Contains(plain.String(), line) || strings.Contains(plain.String(), "\x1b") {
			t.Errorf("want %q, and no escape, in:\n%s", line, &plain)
		}
	}
	if bare := regexp.MustCompile("\x1b\\[[0-9;]*m").ReplaceAllString(coloured.String(), ""); bare != plain.String() || bare == coloured.String() {
		t.Errorf("colour should change nothing else:\n%s", &coloured)
	}
}

func TestAHeatMapsPictureShowsItsChances(t *testing.T) {
	for _, m := range []HeatMap{heatSample(t, "a"), heatSample(t, "a", "<b&")} {
		var raster, vector bytes.Buffer
		if m.WritePicture(&raster, "png") != nil || m.WritePicture(&vector, "svg") != nil {
			t.Fatal("cannot draw")
		}
		if err := xml.Unmarshal(vector.Bytes(), new(struct{})); err != nil {
			t.Error(err)
		}
		picture, err := png.Decode(&raster)
		if err != nil {
			t.Fatal(err)
		}
		// Both chances are in the key, but only one is in the map.
		area := map[float64]int{}
		for i := range picture.Bounds().Dx() * picture.Bounds().Dy() {
			for _, chance := range []float64{0.6, 0.8} {
				if picture.At(i%picture.Bounds().Dx(), i/picture.Bounds().Dx()) == heatColour(chance) {
					area[chance]++
				}
			}
		}
		if area[0.8] == 0 || area[0.6] < 3*area[0.8] {
			t.Errorf("%d machines: areas %v", len(m.Rows), area)
		}
	}
}
