package replay

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"sublet/internal/model/policy"
	"sublet/internal/model/timeline"
)

// parameter is the one setting by which a policy trades harvest for fewer
// disturbed returns.
type parameter struct {
	// set sets it, from 0, which lends the most, to 1, which lends the least.
	set func(s policy.Settings, caution float64) policy.Settings
	// flags returns its value as it would be typed.
	flags func(policy.Settings) string
}

// parameterOf returns the policy's own parameter. For one that has none, it is the
// recruitment threshold.
func parameterOf(s policy.Settings) parameter {
	switch {
	case s.ByCost():
		return costParameter
	case s.Name == "watermark":
		return marksParameter
	case s.Name == "timetable":
		return officeParameter
	}
	return timeoutParameter
}

// between returns the value that lies the given share of the way from low to
// high on a log scale, to four digits, so that it can be typed back in.
func between(low, high, share float64) float64 {
	value, _ := strconv.ParseFloat(strconv.FormatFloat(low*math.Pow(high/low, share), 'g', 4, 64), 64)
	return value
}

var costParameter = parameter{
	set: func(s policy.Settings, caution float64) policy.Settings {
		s.Cost = between(policy.MinCost, policy.MaxCost, caution)
		return s
	},
	flags: func(s policy.Settings) string { return "--cost " + strconv.FormatFloat(s.Cost, 'f', -1, 64) },
}

// marksParameter keeps the water marks in the published proportion of 20 to 50.
var marksParameter = parameter{
	set: func(s policy.Settings, caution float64) policy.Settings {
		s.High = between(100, 0.1, caution)
		s.Low = math.Round(s.High*4e4) / 1e5
		return s
	},
	flags: func(s policy.Settings) string { return fmt.Sprintf("--low %v --high %v", s.Low, s.High) },
}

var officeParameter = parameter{
	set: func(s policy.Settings, caution float64) policy.Settings {
		s.Office = s.Office.Widened(time.Duration((caution - 0.5) * float64(timeline.Day)))
		return s
	},
	flags: func(s policy.Settings) string { return fmt.Sprintf("--office '%v'", s.Office) },
}

// timeoutParameter is the recruitment threshold, from a second to a year.
var timeoutParameter = parameter{
	set: func(s policy.Settings, caution float64) policy.Settings {
		s.Timeout = time.Duration(between(1, 365*timeline.DaySeconds, caution)) * time.Second
		return s
	},
	flags: func(s policy.Settings) string { return "--timeout " + s.Threshold().String() },
}
