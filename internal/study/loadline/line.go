// Package loadline predicts a job's run time from the load on its machines. It
// follows chapter 8 of Meyer, "Monitorable network and CPU load statistics and their
// application to scheduling" (1995).
package loadline

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// outlierDeviations is how far from the line the paper's outliers begin.
const outlierDeviations = 2

// ErrNoSpread says that the runs cannot show a slope.
var ErrNoSpread = errors.New("a line needs runs at two different loads or more")

// Point is one run: a measure of load, and the seconds that the run took.
type Point struct{ Load, Seconds float64 }

// Line gives run time in seconds as a function of load.
type Line struct {
	Slope     float64 `json:"slope_s"`
	Intercept float64 `json:"intercept_s"`
}

// At returns the run time at a load. It is never negative.
func (l Line) At(load float64) float64 { return max(0, l.Intercept+l.Slope*load) }

// Shifted returns the line of a new job in the same class, as the paper makes
// it: the class's slope, through one run of the job.
func (l Line) Shifted(trial Point) Line {
	return Line{l.Slope, trial.Seconds - l.Slope*trial.Load}
}

// Scaled returns the line of a new job that load slows by the same factor as
// the class, through one run of the job. Where the class's line gives no time
// to scale, it is the same as Shifted.
func (l Line) Scaled(trial Point) Line {
	usual := l.At(trial.Load)
	if usual == 0 {
		return l.Shifted(trial)
	}
	return Line{l.Slope * trial.Seconds / usual, l.Intercept * trial.Seconds / usual}
}

// Fit is a line with the evidence for it.
type Fit struct {
	Line
	// R2 is the share of the variance that the line explains among the runs that
	// it was fitted to. R2All is that of the first line, through every run.
	R2    float64 `json:"r2"`
	R2All float64 `json:"r2_with_outliers"`
	// Outliers are indexes into the runs, in order.
	Outliers []int `json:"-"`
}

// FitLine fits a line whose slope is not negative, sets aside the runs that lie
// two standard deviations or more from it, and fits the rest once more. If the
// rest are all at one load, the first line stands. If all are, the error is
// ErrNoSpread and the line is flat at their mean.
func FitLine(points []Point) (Fit, error) {
	first, r2, err := leastSquares(points)
	fit := Fit{Line: first, R2: r2, R2All: r2}
	if err != nil {
		return fit, err
	}
	residuals, longest := make([]float64, len(points)), 0.0
	for i, p := range points {
		residuals[i], longest = p.Seconds-first.Intercept-first.Slope*p.Load, max(longest, p.Seconds)
	}
	// The floor keeps the rounding errors of a perfect fit from being outliers.
	limit := max(outlierDeviations*stat.StdDev(residuals, nil), 1e-9*longest)
	var kept []Point
	for i, p := range points {
		if residuals[i] != 0 && math.Abs(residuals[i]) >= limit {
			fit.Outliers = append(fit.Outliers, i)
		} else {
			kept = append(kept, p)
		}
	}
	if second, r2, err := leastSquares(kept); err == nil {
		fit.Line, fit.R2 = second, r2
	}
	return fit, nil
}

// leastSquares returns the best line whose slope is not negative, and its R².
func leastSquares(points []Point) (Line, float64, error) {
	loads, seconds := make([]float64, len(points)), make([]float64, len(points))
	for i, p := range points {
		loads[i], seconds[i] = p.Load, p.Seconds
	}
	flat := Line{Intercept: stat.Mean(seconds, nil)}
	if len(points) == 0 || slices.Max(loads)-slices.Min(loads) < 1e-9 {
		return flat, 0, ErrNoSpread
	}
	intercept, slope := stat.LinearRegression(loads, seconds, nil, false)
	if slope <= 0 || slices.Max(seconds)-slices.Min(seconds) < 1e-9 {
		return flat, 0, nil
	}
	return Line{slope, intercept}, max(0, stat.RSquared(loads, seconds, nil, intercept, slope)), nil
}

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
