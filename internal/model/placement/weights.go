package placement

import (
	_ "embed" // for the default weights
	"fmt"
	"sync"

	"sublet/internal/model/regress"
)

// Weights are those of two regressions: of the rate of return, and of the hazard
// of finding the owner there at the start.
type Weights struct{ returns, occupied regression }

// Where each group of a regression's weights begins.
const (
	stateAt      = len(habitFeatures{})
	absenceAt    = stateAt + len(decays{})*len(stateFeatures{})
	featureCount = absenceAt + len(absenceFeatures{})
)

// regression gives the logarithm of a hazard as a weighted sum.
type regression [featureCount]float64

func (r *regression) habit(x *habitFeatures) float64 { return regress.Dot(r[:stateAt], x[:]) }

// state returns one sum for each of decayHours.
func (r *regression) state(x *stateFeatures) (sums decays) {
	for i := range sums {
		sums[i] = regress.Dot(r[stateAt+i*len(x):][:len(x)], x[:])
	}
	return sums
}

func (r *regression) absence(x *absenceFeatures) float64 { return regress.Dot(r[absenceAt:], x[:]) }

// weightsFile names the features in the order in which they are worked out.
func weightsFile() regress.File {
	names := []string{
		"usual", "constant", "usual_hinge_high", "usual_hinge_low", "room_lately", "room_weekday",
		"share", "share_lately", "hour", "hour_lately", "weekday",
	}
	for _, hours := range decayHours() {
		for _, name := range []string{
			"recent_3h", "recent_1d", "recent_4d", "room_recent_3h", "room_recent_1d", "room_recent_4d", "occupancy",
			"known", "idle_12m", "idle_2h", "idle_30h", "idle_120h", "missed", "missed_in_room", "missed_in_room_many",
		} {
			names = append(names, fmt.Sprintf("decay_%gh_%s", hours, name))
		}
	}
	names = append(names,
		"late", "missed_some", "missed_many", "missed_most", "missed_some_busy", "missed_many_busy", "missed_most_busy",
		"public", "public_late", "public_missed_many",
	)
	return regress.File{Version: 1, Decimals: 2, Regressions: []regress.Features{{Key: "returns", Names: names}, {Key: "occupied", Names: names}}}
}

//go:embed weights.json
var shipped []byte

var defaultWeights = sync.OnceValue(func() *Weights {
	w := new(Weights)
	weightsFile().MustUnmarshal(shipped, w.returns[:], w.occupied[:])
	return w
})

// DefaultWeights returns those that sublet ships, which Fit gives for a library, a lab
// and an office.
func DefaultWeights() *Weights { return defaultWeights() }

// MarshalJSON writes a weights file.
func (w *Weights) MarshalJSON() ([]byte, error) {
	return weightsFile().Marshal(w.returns[:], w.occupied[:])
}
