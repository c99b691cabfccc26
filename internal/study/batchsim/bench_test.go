package batchsim

import (
	"bytes"
	"flag"
	"fmt"
	"math"
	"runtime/debug"
	"testing"
	"time"

	"sublet/internal/format/fileio"
	"sublet/internal/format/joblog"
	"sublet/internal/host/hardware"
	"sublet/internal/model/workload"
)

var benchLog = flag.String("log", "", "an SWF file for the benchmarks, in place of a generated log")

// The limits that the benchmarks hold EASY to, as ratios of CPU time.
const (
	mostOverReading = 3
	mostForTenfold  = 15
)

// cpuSeconds returns the CPU time of some work, that of the collector included.
// Each piece of work starts with no spare memory, as a new process does.
func cpuSeconds(b *testing.B, work func() error) float64 {
	b.Helper()
	debug.FreeOSMemory()
	before := hardware.ProcessTime()
	if before == 0 {
		b.Skip("this system has no fine clock of CPU time")
	}
	if err := work(); err != nil {
		b.Fatal(err)
	}
	return (hardware.ProcessTime() - before).Seconds()
}

// compare reports the least time of some work over the least of a yardstick,
// and fails above the limit.
func compare(b *testing.B, work, yardstick func() error, limit float64) {
	b.Helper()
	took, base := math.Inf(1), math.Inf(1)
	for b.Loop() {
		took, base = min(took, cpuSeconds(b, work)), min(base, cpuSeconds(b, yardstick))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took, "cpu-s")
	b.ReportMetric(took/base, "times")
	if took/base > limit {
		b.Errorf("%.3f s is %.1f times %.3f s, and the limit is %v", took, took/base, base, limit)
	}
}

func readBenchLog(b *testing.B) *workload.Log {
	b.Helper()
	if *benchLog == "" {
		log := logOf(generated(100_000, 128, 0.8)...)
		log.Procs = 128
		return log
	}
	log, err := fileio.Read(*benchLog, nil, joblog.ReadSWF)
	if err != nil {
		b.Fatal(err)
	}
	return &log
}

func simulating(log *workload.Log, policy Policy) func() error {
	return func() error {
		_, err := Study{Procs: log.Procs, Policy: policy}.Run(log)
		return err
	}
}

// BenchmarkOverReading sets a whole study against parsing its log, which is
// already unpacked and in memory.
func BenchmarkOverReading(b *testing.B) {
	log := readBenchLog(b)
	var text bytes.Buffer
	if err := joblog.WriteSWF(&text, *log); err != nil {
		b.Fatal(err)
	}
	reading := func() error {
		_, err := fileio.Read("-", bytes.NewReader(text.Bytes()), joblog.ReadSWF)
		return err
	}
	for _, policy := range Policies() {
		limit := math.Inf(1)
		if policy == EASY {
			limit = mostOverReading
		}
		b.Run(string(policy), func(b *testing.B) { compare(b, simulating(log, policy), reading, limit) })
	}
}

// BenchmarkTenfold sets ten copies of a log, end to end, against one. At three
// times the load, the queue grows for as long as jobs come.
func BenchmarkTenfold(b *testing.B) {
	log := readBenchLog(b)
	for _, load := range []int{1, 3} {
		once, tenfold := repeated(log, 1, load), repeated(log, 10, load)
		for _, policy := range []Policy{EASY, EASYPlusPlus} {
			b.Run(fmt.Sprintf("%s/load=%d", policy, load), func(b *testing.B) {
				compare(b, simulating(tenfold, policy), simulating(once, policy), mostForTenfold)
			})
		}
	}
}

func repeated(log *workload.Log, copies, load int) *workload.Log {
	long := *log
	long.Jobs = make([]workload.Job, 0, copies*len(log.Jobs))
	for n := range copies {
		shift := time.Duration(n) * log.Jobs[len(log.Jobs)-1].Submit
		for _, job := range log.Jobs {
			job.Submit = ((job.Submit + shift) / time.Duration(load)).Truncate(time.Second)
			long.Jobs = append(long.Jobs, job)
		}
	}
	return &long
}
