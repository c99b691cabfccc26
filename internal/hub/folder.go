package hub

import (
	"os"
	"path/filepath"
	"slices"

	"sublet/internal/host/dirs"
	"sublet/internal/hub/store"
)

// DefaultDir returns the state folder of a hub that is given none.
func DefaultDir() string { return dirs.DefaultHubDir(store.FleetFile) }

// Near lists the folders of the hubs that somebody who typed dir may have meant.
func Near(dir string) []string {
	parent := filepath.Dir(filepath.Clean(dir))
	places := []string{DefaultDir(), parent}
	beside, _ := os.ReadDir(parent)
	for _, entry := range beside {
		places = append(places, filepath.Join(parent, entry.Name()))
	}
	return slices.DeleteFunc(places, func(place string) bool {
		_, err := os.Stat(filepath.Join(place, store.FleetFile))
		return err != nil
	})
}

// MayBeMistyped reports whether a folder that holds no hub is a doubtful place for a new
// one: it was not made empty for the purpose, and it is relative or near another hub.
func MayBeMistyped(dir string) bool {
	entries, err := os.ReadDir(dir)
	prepared := err == nil && len(entries) == 0
	return !prepared && (!filepath.IsAbs(dir) || len(Near(dir)) > 0)
}
