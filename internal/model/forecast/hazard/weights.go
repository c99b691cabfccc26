package hazard

import (
	_ "embed" // for the default weights
	"sync"

	"sublet/internal/model/regress"
)

// Weights are what a forecaster starts from: one set for a machine that is
// alone, and one for a machine that sees its room.
type Weights struct{ solo, room []float64 }

func zeroWeights() Weights { return Weights{make([]float64, soloCount), make([]float64, allCount)} }

func weightsFile() regress.File {
	names := featureNames()
	return regress.File{Version: 1, Decimals: 4, Regressions: []regress.Features{{Key: "solo", Names: names[:soloCount]}, {Key: "room", Names: names}}}
}

//go:embed weights.json
var shipped []byte

var defaultWeights = sync.OnceValue(func() Weights {
	w := zeroWeights()
	weightsFile().MustUnmarshal(shipped, w.solo, w.room)
	return w
})

// DefaultWeights returns those that sublet ships.
func DefaultWeights() Weights { return defaultWeights() }

// MarshalJSON writes a weights file.
func (w Weights) MarshalJSON() ([]byte, error) { return weightsFile().Marshal(w.solo, w.room) }

// UnmarshalJSON reads a weights file, which must give every weight.
func (w *Weights) UnmarshalJSON(text []byte) error {
	*w = zeroWeights()
	return weightsFile().Unmarshal(text, w.solo, w.room)
}
