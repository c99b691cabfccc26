package loadline

import "math"

const (
	// Tolerance is how near to the actual time a good prediction lies.
	Tolerance = 0.10
	folds     = 10
)

// Prediction is what a line said of a run that it was not fitted to.
type Prediction struct{ Predicted, Actual float64 }

// Score sums up predictions. Its shares are zero if there were none.
type Score struct {
	Runs int `json:"unseen_runs"`
	// Within is the share of predictions within Tolerance of the actual time.
	Within float64 `json:"within_10_percent"`
	// MeanError is relative to the actual time.
	MeanError float64 `json:"mean_error"`
}

// Evaluate scores predictions, whose actual times must be positive.
func Evaluate(predictions []Prediction) Score {
	score := Score{Runs: len(predictions)}
	for _, p := range predictions {
		relativeError := math.Abs(p.Predicted-p.Actual) / p.Actual
		score.MeanError += relativeError
		if relativeError <= Tolerance {
			score.Within++
		}
	}
	score.Within /= float64(max(1, score.Runs))
	score.MeanError /= float64(max(1, score.Runs))
	return score
}

// WalkForward predicts each run after the first few from those before it. Its
// time grows with the square of the runs; first must be at least 1.
func WalkForward(points []Point, first int) []Prediction {
	var predictions []Prediction
	for i := first; i < len(points); i++ {
		predictions = append(predictions, Prediction{LineOrMean(points[:i]).At(points[i].Load), points[i].Seconds})
	}
	return predictions
}

// CrossValidate splits the runs into ten folds, and predicts each fold from the
// other nine. Fewer than three runs give no predictions.
func CrossValidate(points []Point) []Prediction {
	if len(points) < 3 {
		return nil
	}
	predictions := make([]Prediction, len(points))
	for fold := range min(folds, len(points)) {
		var seen []Point
		for i, p := range points {
			if i%folds != fold {
				seen = append(seen, p)
			}
		}
		line := LineOrMean(seen)
		for i := fold; i < len(points); i += folds {
			predictions[i] = Prediction{line.At(points[i].Load), points[i].Seconds}
		}
	}
	return predictions
}

// LineOrMean returns the line of one run or more. It is flat if they were all
// at one load.
func LineOrMean(points []Point) Line {
	fit, _ := FitLine(points)
	return fit.Line
}
