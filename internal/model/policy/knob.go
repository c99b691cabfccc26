package policy

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"sublet/internal/model/timeline"
)

// Knob is the one setting by which a policy trades harvest for peace.
type Knob struct {
	// Turn sets it, from 0, which lends the most, to 1, which lends the least.
	Turn func(s Settings, caution float64) Settings
	// Flags returns its setting as it would be typed.
	Flags func(Settings) string
}

// Knob returns the policy's own knob. For one that has none, it is the
// recruitment threshold.
func (s Settings) Knob() Knob { return s.kind().knob }

// between returns the value that lies the given share of the way from low to
// high on a log scale, to four digits, so that it can be typed back in.
func between(low, high, share float64) float64 {
	value, _ := strconv.ParseFloat(strconv.FormatFloat(low*math.Pow(high/low, share), 'g', 4, 64), 64)
	return value
}

func costKnob() Knob {
	return Knob{
		Turn: func(s Settings, caution float64) Settings {
			s.Cost = between(minCost, maxCost, caution)
			return s
		},
		Flags: func(s Settings) string { return "--cost " + strconv.FormatFloat(s.Cost, 'f', -1, 64) },
	}
}

// marksKnob keeps the water marks in the published proportion of 20 to 50.
func marksKnob() Knob {
	return Knob{
		Turn: func(s Settings, caution float64) Settings {
			s.High = between(100, 0.1, caution)
			s.Low = math.Round(s.High*4e4) / 1e5
			return s
		},
		Flags: func(s Settings) string { return fmt.Sprintf("--low %v --high %v", s.Low, s.High) },
	}
}

func officeKnob() Knob {
	return Knob{
		Turn: func(s Settings, caution float64) Settings {
			s.Office = s.Office.Widened(time.Duration((caution - 0.5) * float64(timeline.Day)))
			return s
		},
		Flags: func(s Settings) string { return fmt.Sprintf("--office '%v'", s.Office) },
	}
}

// TimeoutKnob turns the recruitment threshold, from a second to a year.
func TimeoutKnob() Knob {
	return Knob{
		Turn: func(s Settings, caution float64) Settings {
			s.Timeout = time.Duration(between(1, 365*timeline.DaySeconds, caution)) * time.Second
			return s
		},
		Flags: func(s Settings) string { return "--timeout " + s.Threshold().String() },
	}
}
