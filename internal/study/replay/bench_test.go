package replay

import (
	"runtime"
	"testing"
	"time"

	"sublet/internal/model/policy"
	"sublet/test/testenv"
)

// BenchmarkScaling replays a generated lab at ten times the machines, and at ten
// times the days. Linear growth gives ratios of 10.
func BenchmarkScaling(b *testing.B) {
	cost := func(machines, days int) (seconds, bytes float64) {
		trial := Trial{Trace: testenv.Lab(machines, days), Lead: time.Minute}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		began := time.Now()
		trial.Run(policy.Defaults(time.UTC))
		seconds = time.Since(began).Seconds()
		runtime.ReadMemStats(&after)
		return seconds, float64(after.TotalAlloc - before.TotalAlloc)
	}
	for b.Loop() {
		baseTime, baseBytes := cost(30, 100)
		for name, size := range map[string][2]int{"machines": {300, 100}, "days": {30, 1000}} {
			seconds, bytes := cost(size[0], size[1])
			b.ReportMetric(seconds/baseTime, "time-10x-"+name)
			b.ReportMetric(bytes/baseBytes, "bytes-10x-"+name)
		}
	}
}
