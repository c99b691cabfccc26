package sites

import (
	"fmt"
	"math/rand/v2"
	"time"

	"sublet/internal/model/timeline"
	"sublet/test/testenv"
)

// Office generates rooms of ten owners, from Monday 6 January 2025. Each comes on
// seven weekdays in ten, between 08:00 and 11:00, stays four to nine hours, and now
// and then takes two weeks off.
func Office(machines, days int) timeline.Trace {
	draw, trace := rand.New(rand.NewPCG(7, 7)), make(timeline.Trace, machines)
	for i := range trace {
		trace[i].Name = fmt.Sprintf("r%03d-m%d", i/10, i%10)
		for day := 0; day < days; day++ {
			if day > 0 && draw.IntN(100) == 0 {
				day += 14
			} else if day == 0 || day%7 < 5 && draw.Float64() < 0.7 {
				start := float64(24*day+8) + 3*draw.Float64()
				trace[i].Presences = trace[i].Presences.Append(Hours(start, start+4+5*draw.Float64()))
			}
		}
	}
	return trace
}

// Shifts generates a machine for each start, which is used for four hours from then every day.
func Shifts(days int, starts ...float64) (trace timeline.Trace) {
	for _, start := range starts {
		m := testenv.Daily(Hours(start, start).Start, days, 4*time.Hour)
		m.Name = fmt.Sprintf("at%02.0f", start)
		trace = append(trace, m)
	}
	return trace
}

// Hours returns a span in hours from the start of Monday 6 January 2025, in UTC.
func Hours(from, to float64) timeline.Span {
	monday := time.Date(2025, 1, 6, 0, 0, 0, 0, time.UTC)
	return timeline.Span{Start: monday.Add(time.Duration(from * float64(time.Hour))), End: monday.Add(time.Duration(to * float64(time.Hour)))}
}
