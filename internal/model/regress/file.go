package regress

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
)

// maxWeight is far beyond anything fitted, and keeps every sum finite.
const maxWeight = 100

// File is the format of a model's weights file. That is a JSON object with a "version"
// and an object for each regression, which has each weight under its feature's name.
type File struct {
	Version int
	// Decimals is how many of each weight are written.
	Decimals    int
	Regressions []Features
}

// Features names a regression, and its features in the order of its weights.
type Features struct {
	Key   string
	Names []string
}

// Marshal returns the file that holds the weights of each regression.
func (f File) Marshal(weights ...[]float64) ([]byte, error) {
	text, scale := fmt.Appendf(nil, `{"version":%d`, f.Version), math.Pow10(f.Decimals)
	for i, features := range f.Regressions {
		byName := map[string]float64{}
		for j, weight := range weights[i] {
			byName[features.Names[j]] = math.Round(weight*scale) / scale
		}
		object, err := json.Marshal(byName)
		if err != nil {
			return nil, err
		}
		text = fmt.Appendf(text, ",%q:%s", features.Key, object)
	}
	return append(text, '}'), nil
}

// Unmarshal fills in the weights of each regression from a file, which must give them all.
func (f File) Unmarshal(text []byte, weights ...[]float64) error {
	var header struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(text, &header); err != nil {
		return err
	}
	if header.Version != f.Version {
		return fmt.Errorf("its format version is %d, and this sublet reads version %d", header.Version, f.Version)
	}
	var objects map[string]json.RawMessage
	if err := json.Unmarshal(text, &objects); err != nil {
		return err
	}
	for i, features := range f.Regressions {
		if err := features.read(objects[features.Key], weights[i]); err != nil {
			return fmt.Errorf("under %s, %w", features.Key, err)
		}
	}
	return nil
}

// MustUnmarshal is Unmarshal for a file that is built into the program.
func (f File) MustUnmarshal(text []byte, weights ...[]float64) {
	if err := f.Unmarshal(text, weights...); err != nil {
		panic("the built-in weights are damaged: " + err.Error())
	}
}

func (f Features) read(object json.RawMessage, weights []float64) error {
	var byName map[string]float64
	if err := json.Unmarshal(object, &byName); err != nil && object != nil {
		return err
	}
	for name := range byName {
		if !slices.Contains(f.Names, name) {
			return fmt.Errorf("there is no weight called %.60q", name)
		}
	}
	for i, name := range f.Names {
		weight, given := byName[name]
		if !given || math.Abs(weight) > maxWeight {
			return fmt.Errorf("%s must be a number from -%d to %[2]d", name, maxWeight)
		}
		weights[i] = weight
	}
	return nil
}
