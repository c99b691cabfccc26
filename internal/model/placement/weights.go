package placement

// weights are those of two regressions: of the rate of return, and of the hazard
// of finding the owner there at the start.
type weights struct{ returns, there regression }

// regression gives the logarithm of a hazard as a weighted sum.
type regression struct {
	habit traits
	// signs has a row for each of fadeHours.
	signs [len(fades{})]signs
	lull  lull
}

// fittedWeights are those that TestRefit prints for a library, a lab and an
// office; see docs/placement.md.
func fittedWeights() *weights {
	return &weights{
		returns: regression{
			habit: traits{1.10, 0.21, -0.03, -0.10, -0.35, -0.26, -0.14, -0.40, 0.05, 0.11, 0.00},
			signs: [...]signs{
				{-0.04, 0.12, -0.05, 0.13, -0.16, -0.19, 0.15, 0.17, 0.12, -0.02, -0.03, -0.08, -0.02, 0.07, -0.03},
				{0.36, -0.12, -0.02, 0.34, -0.09, -0.07, 0.10, -0.04, 0.22, 0.21, 0.00, -0.01, -0.01, 0.01, -0.04},
				{0.18, 0.02, 0.04, -0.12, -0.13, -0.15, 0.08, 0.07, 0.08, -0.08, -0.23, -0.05, 0.03, 0.00, -0.08},
				{0.16, 0.00, 0.11, 0.10, 0.60, 0.21, 0.07, 0.24, -0.06, -0.02, 0.18, -0.09, -0.44, 0.06, 0.17},
			},
			lull: lull{-0.73, 0.33, -0.35, -0.53, -0.06, -0.39, -0.53, 0.12, 0.51, -0.06},
		},
		there: regression{
			habit: traits{1.04, 0.23, 0.05, -0.48, -0.26, -0.11, -0.05, -0.33, 0.14, 0.30, -0.25},
			signs: [...]signs{
				{0.06, -0.15, -0.47, 0.06, -0.10, -0.35, 0.08, 0.00, 0.02, -0.01, 0.00, 0.12, 0.20, 0.25, 0.07},
				{0.27, 0.03, -0.44, 0.18, 0.29, -0.13, 0.43, -0.11, 0.20, 0.07, -0.51, -0.17, -0.18, -0.03, -0.08},
				{0.29, 0.30, 0.09, 0.11, -0.28, -0.17, -0.08, 0.27, 0.06, -0.14, -0.07, -0.28, 0.03, -0.01, -0.46},
				{0.16, -0.17, 0.13, -0.05, 0.62, 0.19, 0.10, 0.08, -0.02, 0.01, 0.35, -0.34, -0.30, 0.11, -0.57},
			},
		},
	}
}
