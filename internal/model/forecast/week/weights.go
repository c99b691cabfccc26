package week

// weights are those from which Blend starts, line for line as their features are listed.
type weights struct {
	hourly features
	stay   [stayFeatures]float64
}

// startingWeights are the mean of those learned on a library, a lab and an
// office. TestRefit prints them; see docs/forecast.md.
func startingWeights() weights {
	return weights{
		hourly: features{
			0.89, 0.01, 0.13, -0.18,
			0.08, 0.16, 0.34,
			0.09, 0.12,
			0.01, 0.10,
			0.21, -0.07, -0.02,
			-0.02, 0.16,
			0.05, 0.10,
			-0.05, 0.03, -0.10, -0.02,
			0.02, 0.28, 0.16,
			0.05, 0.03, 0.32, 0.18,
			-0.11, -0.12, -0.06, 0.06,
			-0.89, 0.06, 0.96, 0.68, 0.72, 0.01,
		},
		stay: [...]float64{1.26, 0.25, -0.19, 0.49, 0.04, -0.57, -0.46, -0.40},
	}
}
