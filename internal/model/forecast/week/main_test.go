package week

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"sublet/internal/model/timeline"
	"sublet/test/testenv"
	"sublet/test/testenv/sites"
)

func TestMain(m *testing.M) {
	testenv.Seed()
	m.Run()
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
		trace := sites.Office(size[0], size[1])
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
