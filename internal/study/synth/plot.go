package synth

import (
	"math"

	"github.com/dustin/go-humanize"

	"sublet/internal/study/drawing"
)

// Plot sets the densities of the ensemble, and of its baseline, over the real log's.
func (r Report) Plot() drawing.DensityPlot {
	picture := drawing.DensityPlot{Names: []string{"real log"}}
	samples := []*Summary{r.comparisons[0].Real}
	for _, c := range r.comparisons {
		picture.Names, samples = append(picture.Names, "synthetic, "+string(c.model.method)), append(samples, c.Drawn)
	}
	add := func(title string, x axis, frequencies func(*Summary) Frequencies) {
		var counts []map[float64]int
		for _, sample := range samples {
			counts = append(counts, frequencies(sample))
		}
		if len(counts[0]) == 0 {
			return
		}
		panel := drawing.Histograms(title, x.step, x.place, counts...)
		panel.Ticks = x.ticks(panel.From, panel.To)
		picture.Panels = append(picture.Panels, panel)
	}
	kilobytes := func(kb float64) string { return humanize.IBytes(uint64(kb) << 10) }
	add("Jobs by run time", axis{step: 0.25, place: log2, labels: runLabels}, func(s *Summary) Frequencies { return s.Run })
	add("Jobs by size, in processors", axis{step: 1, place: log2, power: humanize.Commaf}, func(s *Summary) Frequencies { return s.Size })
	add("Jobs by memory for each processor", axis{step: 0.25, place: log2, power: kilobytes}, func(s *Summary) Frequencies { return s.Memory })
	add("Days by number of jobs", axis{step: 1, place: linear}, func(s *Summary) Frequencies { return s.Daily })
	add("Jobs by hour of the day", axis{step: 1, place: linear, labels: hourLabels}, foldWeek(func(hour int) int { return hour % 24 }))
	add("Jobs by day of the week", axis{step: 1, place: linear, labels: dayLabels}, foldWeek(func(hour int) int { return hour / 24 }))
	return picture
}

var (
	runLabels = map[float64]string{1: "1 s", 10: "10 s", 60: "1 min", 600: "10 min", 3600: "1 h", 21600: "6 h", 86400: "1 d", 604800: "7 d"}
	dayLabels = map[float64]string{0: "Mon", 1: "Tue", 2: "Wed", 3: "Thu", 4: "Fri", 5: "Sat", 6: "Sun"}
	// An hour begins half a step before the centre of its bin.
	hourLabels = map[float64]string{-0.5: "00:00", 3.5: "04:00", 7.5: "08:00", 11.5: "12:00", 15.5: "16:00", 19.5: "20:00", 23.5: "24:00"}
)

// axis says where an attribute's values go, and how they are labelled: at the values
// in labels, by power at powers of two, or else at round numbers.
type axis struct {
	step   float64
	place  func(float64) float64
	labels map[float64]string
	power  func(float64) string
}

func linear(x float64) float64 { return x }

// log2 counts zero as one.
func log2(x float64) float64 { return math.Log2(max(1, x)) }

func (a axis) ticks(from, to float64) map[float64]string {
	const mostTicks = 7
	if a.labels == nil && a.power == nil {
		return nil
	}
	ticks := map[float64]string{}
	for value, label := range a.labels {
		ticks[a.place(value)] = label
	}
	if a.power != nil {
		for at := max(0, math.Ceil(from)); at <= to; at += math.Ceil((to - from) / mostTicks) {
			ticks[at] = a.power(math.Exp2(at))
		}
	}
	return ticks
}

// foldWeek returns a function that counts a summary's jobs by the bin of their hour.
func foldWeek(bin func(hour int) int) func(*Summary) Frequencies {
	return func(s *Summary) Frequencies {
		counts := Frequencies{}
		for hour, jobs := range s.Week {
			counts[float64(bin(hour))] += jobs
		}
		return counts
	}
}
