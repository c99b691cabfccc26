package cli

import (
	"fmt"
	"math"

	"github.com/dustin/go-humanize"

	"sublet/internal/model/workload"
	"sublet/internal/study/drawing"
)

// densityPlot sets the ensembles of some named models over their real log.
func densityPlot(models []string, comparisons []*workload.Comparison) drawing.DensityPlot {
	picture := drawing.DensityPlot{Names: []string{"real log"}}
	samples := []*workload.Summary{comparisons[0].Real}
	for i, c := range comparisons {
		picture.Names, samples = append(picture.Names, "synthetic, "+models[i]), append(samples, c.Drawn)
	}
	add := func(title string, axis densityAxis, tally func(*workload.Summary) workload.Tally) {
		var tallies []map[float64]int
		for _, sample := range samples {
			tallies = append(tallies, tally(sample))
		}
		if len(tallies[0]) > 0 {
			panel := drawing.Histograms(title, axis.step, axis.place, tallies...)
			panel.Ticks = axis.ticks(panel.From, panel.To)
			picture.Panels = append(picture.Panels, panel)
		}
	}
	add("Jobs by run time", runAxis(), func(s *workload.Summary) workload.Tally { return s.Run })
	add("Jobs by size, in processors", doublingAxis(1, humanize.Commaf),
		func(s *workload.Summary) workload.Tally { return s.Size })
	add("Jobs by memory for each processor", doublingAxis(0.25, func(kb float64) string { return humanize.IBytes(uint64(kb) << 10) }),
		func(s *workload.Summary) workload.Tally { return s.Memory })
	add("Days by number of jobs", labelledAxis(nil), func(s *workload.Summary) workload.Tally { return s.Daily })
	add("Jobs by hour of the day", labelledAxis(hourTicks()), func(s *workload.Summary) workload.Tally {
		return foldWeek(s, func(hour int) int { return hour % 24 })
	})
	weekdays := map[float64]string{0: "Mon", 1: "Tue", 2: "Wed", 3: "Thu", 4: "Fri", 5: "Sat", 6: "Sun"}
	add("Jobs by day of the week", labelledAxis(weekdays), func(s *workload.Summary) workload.Tally {
		return foldWeek(s, func(hour int) int { return hour / 24 })
	})
	return picture
}

// densityAxis says where a measure's values go, and which places are labelled.
type densityAxis struct {
	step  float64
	place func(float64) float64
	ticks func(from, to float64) map[float64]string
}

func labelledAxis(ticks map[float64]string) densityAxis {
	return densityAxis{1, func(x float64) float64 { return x }, func(_, _ float64) map[float64]string { return ticks }}
}

// doublingAxis is logarithmic, with zero counted as one.
func doublingAxis(step float64, label func(float64) string) densityAxis {
	const mostTicks = 7
	return densityAxis{step, func(x float64) float64 { return math.Log2(max(1, x)) }, func(from, to float64) map[float64]string {
		ticks := map[float64]string{}
		for power := max(0, math.Ceil(from)); power <= to; power += math.Ceil((to - from) / mostTicks) {
			ticks[power] = label(math.Exp2(power))
		}
		return ticks
	}}
}

func runAxis() densityAxis {
	axis := doublingAxis(0.25, nil)
	ticks := map[float64]string{}
	for seconds, label := range map[float64]string{1: "1 s", 10: "10 s", 60: "1 min", 600: "10 min", 3600: "1 h", 21600: "6 h", 86400: "1 d", 604800: "7 d"} {
		ticks[axis.place(seconds)] = label
	}
	axis.ticks = labelledAxis(ticks).ticks
	return axis
}

func hourTicks() map[float64]string {
	ticks := map[float64]string{}
	for hour := 0; hour <= 24; hour += 4 {
		ticks[float64(hour)-0.5] = fmt.Sprintf("%02d:00", hour)
	}
	return ticks
}

func foldWeek(s *workload.Summary, bin func(hour int) int) workload.Tally {
	tally := workload.Tally{}
	for hour, jobs := range s.Week {
		tally[float64(bin(hour))] += jobs
	}
	return tally
}
