package sensor

import (
	"os"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// eachSource runs a benchmark on each kind of desktop, with a way to give input.
func eachSource(b *testing.B, run func(b *testing.B, s *Set, input func())) {
	for _, source := range []struct {
		name  string
		start func(*rig) func()
	}{
		{"x11", func(r *rig) func() { return r.startXvfb().pointer(r) }},
		{"gnome", (*rig).startMutter},
		{"kwin", (*rig).startKWin},
		{"terminal", func(r *rig) func() { return r.startTerminal("exec cat").key }},
		{"devtty", func(r *rig) func() { return r.startOldTerminal(`exec cat "$TTY"`).key }},
		{"file", func(r *rig) func() {
			r.opts.Presence = []string{"file:" + r.write("presence", "")}
			return func() { r.touch("presence", time.Now()) }
		}},
	} {
		b.Run(source.name, func(b *testing.B) {
			r := newRig(b)
			r.opts.MaxLoad = 1000 // The machine counts as quiet. BenchmarkLoadScan gives the rest.
			input := source.start(r)
			s := r.open()
			r.awaitSight(s)
			r.awaitQuiet(s)
			run(b, s, input)
		})
	}
}

// BenchmarkInputToChanged gives the delay on alert, against the aim of 20 ms.
func BenchmarkInputToChanged(b *testing.B) {
	eachSource(b, func(b *testing.B, s *Set, input func()) {
		s.SetAlert(true)
		var delays []time.Duration
		for b.Loop() {
			// The pause drifts, so that input falls at every phase of a poll.
			time.Sleep(1500*time.Millisecond + time.Duration(len(delays)%15)*time.Millisecond)
			drain(s)
			began := time.Now()
			input()
			for s.Read().LastInput.Before(began.Add(-rounding)) {
				<-s.Changed()
			}
			delays = append(delays, time.Since(began))
		}
		slices.Sort(delays)
		worst := delays[len(delays)-1].Seconds()
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(delays[len(delays)/2].Seconds()*1000, "median-ms")
		b.ReportMetric(worst*1000, "worst-ms")
		b.ReportMetric(worst/0.020, "worst/aim")
	})
}

// BenchmarkIdle gives the share of a core used off alert, against 0.1%.
func BenchmarkIdle(b *testing.B) {
	eachSource(b, func(b *testing.B, _ *Set, _ func()) {
		share := cpuShare(b)
		b.ReportMetric(share*100, "%core")
		b.ReportMetric(share/0.001, "used/limit")
	})
}

// BenchmarkAlert gives the share of a core used while a guest runs.
func BenchmarkAlert(b *testing.B) {
	eachSource(b, func(b *testing.B, s *Set, _ func()) {
		s.SetAlert(true)
		b.ReportMetric(cpuShare(b)*100, "%core")
	})
}

// BenchmarkLoadScan gives the share of a core that is added while the machine is
// busy, for each hundred processes.
func BenchmarkLoadScan(b *testing.B) {
	r := newRig(b)
	scanned := 0
	for b.Loop() {
		processes, err := scanProcesses(r.machine().processes())
		r.must(err)
		scanned += len(processes)
	}
	b.ReportMetric(b.Elapsed().Seconds()/float64(scanned)*100/loadPeriod.Seconds()*100, "%core/100procs")
}

func cpuShare(b *testing.B) float64 {
	used := func() time.Duration {
		var t unix.Timespec
		if err := unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &t); err != nil {
			b.Fatal(os.NewSyscallError("clock_gettime", err))
		}
		return time.Duration(t.Nano())
	}
	time.Sleep(time.Second) // The garbage of starting up is collected meanwhile.
	began, before := time.Now(), used()
	for b.Loop() {
		time.Sleep(5 * time.Second)
	}
	b.ReportMetric(0, "ns/op")
	return (used() - before).Seconds() / time.Since(began).Seconds()
}
