package timeline_test

import (
	"slices"
	"testing"

	"sublet/internal/model/timeline"
)

func TestALocationChoosesMachines(t *testing.T) {
	fleet := []string{"lab1-1", "lab1-2", "lab11-1", "desk"}
	for location, want := range map[string][]string{
		"":                   fleet,
		"Town hall":          fleet,
		"Lab 1":              {"lab1-1", "lab1-2"},
		"LAB11":              {"lab11-1"},
		"lab1-2":             {"lab1-2"},
		"Physics, Lab 11":    {"lab11-1"},
		"lab1-1; Desk; Hall": {"lab1-1", "desk"},
	} {
		got := slices.DeleteFunc(slices.Clone(fleet), func(machine string) bool {
			return len(timeline.Calendar{{Location: location}}.For(machine, fleet)) == 0
		})
		if !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", location, got, want)
		}
	}
}
