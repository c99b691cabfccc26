package week

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"sublet/internal/model/timeline"
	"sublet/test/testenv"
)

func TestMain(m *testing.M) {
	testenv.Seed()
	m.Run()
}

// office generates rooms of ten owners, from monday on. Each comes on seven
// weekdays in ten, between 08:00 and 11:00, stays four to nine hours, and now
// and then takes two weeks off.
func office(machines, days int) timeline.Trace {
	draw, trace := rand.New(rand.NewPCG(7, 7)), make(timeline.Trace, machines)
	for i := range trace {
		trace[i].Name = fmt.Sprintf("r%03d-m%d", i/10, i%10)
		for day := 0; day < days; day++ {
			if day > 0 && draw.IntN(100) == 0 {
				day += 14
			} else if day == 0 || day%7 < 5 && draw.Float64() < 0.7 {
				start := float64(24*day+8) + 3*draw.Float64()
				trace[i].Presences = trace[i].Presences.Append(hours(start, start+4+5*draw.Float64()))
			}
		}
	}
	return trace
}

func forecastAt(tb testing.TB, trace timeline.Trace, at time.Time, zone *time.Location, model Model) *Forecast {
	tb.Helper()
	f, err := New(trace, at, zone, model)
	if err != nil {
		tb.Fatal(err)
	}
	return f
}

func weekOf(tb testing.TB, f *Forecast, machine string) []float64 {
	tb.Helper()
	busy, err := f.Busy(machine, weekHours)
	if err != nil {
		tb.Fatal(err)
	}
	return busy
}

func liveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkWeek learns from a trace and forecasts every machine's week, at 1×
// and 10× the machine-days, grown both ways.
func BenchmarkWeek(b *testing.B) {
	for _, size := range [][2]int{{200, 140}, {2000, 140}, {200, 1400}} {
		trace := office(size[0], size[1])
		b.Run(fmt.Sprintf("machines=%d/days=%d", size[0], size[1]), func(b *testing.B) {
			b.ReportAllocs()
			var f *Forecast
			before := liveBytes()
			for b.Loop() {
				f = forecastAt(b, trace, monday.AddDate(0, 0, size[1]), time.UTC, Blend)
				for _, name := range f.Machines() {
					weekOf(b, f, name)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*size[0]*size[1]), "ns/machine-day")
			b.ReportMetric((liveBytes()-before)/1e6, "MB-held")
			runtime.KeepAlive(f)
		})
	}
}
