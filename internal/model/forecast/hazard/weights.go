package hazard

import (
	_ "embed" // for the default weights
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"sync"
)

const (
	weightsVersion = 1
	// maxWeight is far beyond anything fitted, and keeps every sum finite.
	maxWeight = 100
)

// Weights are what a forecaster starts from: one set for a machine that is
// alone, and one for a machine that sees its room.
type Weights struct{ solo, room []float64 }

type weightsFile struct {
	Version int                `json:"version"`
	Solo    map[string]float64 `json:"solo"`
	Room    map[string]float64 `json:"room"`
}

//go:embed weights.json
var shipped []byte

var defaultWeights = sync.OnceValue(func() (w Weights) {
	if err := json.Unmarshal(shipped, &w); err != nil {
		panic("the built-in weights are damaged: " + err.Error())
	}
	return w
})

// DefaultWeights returns those that sublet ships.
func DefaultWeights() Weights { return defaultWeights() }

// MarshalJSON writes a weights file, to four decimals.
func (w Weights) MarshalJSON() ([]byte, error) {
	named := func(weights []float64) map[string]float64 {
		byName := map[string]float64{}
		for i, name := range featureNames()[:len(weights)] {
			byName[name] = math.Round(weights[i]*1e4) / 1e4
		}
		return byName
	}
	return json.Marshal(weightsFile{weightsVersion, named(w.solo), named(w.room)})
}

// UnmarshalJSON reads a weights file, which must give every weight.
func (w *Weights) UnmarshalJSON(text []byte) (err error) {
	var file weightsFile
	if err := json.Unmarshal(text, &file); err != nil {
		return err
	}
	if file.Version != weightsVersion {
		return fmt.Errorf("its format version is %d, and this sublet reads version %d", file.Version, weightsVersion)
	}
	if w.solo, err = inOrder(file.Solo, featureNames()[:soloCount]); err != nil {
		return fmt.Errorf("under solo, %w", err)
	}
	if w.room, err = inOrder(file.Room, featureNames()); err != nil {
		return fmt.Errorf("under room, %w", err)
	}
	return nil
}

func inOrder(byName map[string]float64, names []string) ([]float64, error) {
	for name := range byName {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("there is no weight called %.60q", name)
		}
	}
	weights := make([]float64, len(names))
	for i, name := range names {
		weight, given := byName[name]
		if !given || math.Abs(weight) > maxWeight {
			return nil, fmt.Errorf("%s must be a number from -%d to %[2]d", name, maxWeight)
		}
		weights[i] = weight
	}
	return weights, nil
}
