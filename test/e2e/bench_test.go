//go:build linux

package e2e

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"sublet/internal/model/lease"
	"sublet/test/desk"
	"sublet/test/testenv"
)

// reportAgainst reports the median and the worst of some times, and the worst
// as a share of its limit.
func reportAgainst(b *testing.B, limit time.Duration, times []time.Duration) {
	slices.Sort(times)
	worst := times[len(times)-1]
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(worst.Seconds()*1000, "worst-ms")
	b.ReportMetric(float64(worst)/float64(limit), "worst/limit")
}

// untilFrozen returns the time from the start of act until every process of a
// running guest is seen to be frozen.
func untilFrozen(d *desk.Desk, act func()) time.Duration {
	d.AwaitRunning()
	pids, began := d.GuestPIDs(), time.Now()
	act()
	for _, pid := range pids {
		for !desk.Frozen(pid) {
			time.Sleep(200 * time.Microsecond)
			if time.Since(began) > testenv.Patience {
				d.Fatalf("process %d was not frozen", pid)
			}
		}
	}
	return time.Since(began)
}

// BenchmarkFreeze times an unexpected return. Under X, that includes starting
// xdotool.
func BenchmarkFreeze(b *testing.B) {
	for name, keyboard := range map[string]func(*desk.Desk) func(){
		"file": func(d *desk.Desk) func() { return d.Press },
		"x11":  onX,
	} {
		b.Run(name, func(b *testing.B) {
			d := desk.New(b)
			press := keyboard(d)
			d.Start(desk.Run(desk.Stubborn, "--timeout", "1s")...)
			var times []time.Duration
			for b.Loop() {
				d.AwaitRunning()
				// Each input falls at another point of the sensor's cycle.
				time.Sleep(100*time.Millisecond + time.Duration(len(times))*7*time.Millisecond)
				times = append(times, untilFrozen(d, press))
			}
			reportAgainst(b, 250*time.Millisecond, times)
		})
	}
}

// BenchmarkKeeper times the keeper's freezing of a guest whose agent is gone.
func BenchmarkKeeper(b *testing.B) {
	for signal, limit := range map[syscall.Signal]time.Duration{syscall.SIGKILL: 2 * time.Second, syscall.SIGSTOP: 10 * time.Second} {
		b.Run(unix.SignalName(signal), func(b *testing.B) {
			d := desk.New(b)
			var times []time.Duration
			for b.Loop() {
				run := d.Start(desk.Run(desk.Stubborn)...)
				times = append(times, untilFrozen(d, func() { run.Signal(signal) }))
				run.Kill()
			}
			reportAgainst(b, limit, times)
		})
	}
}

// BenchmarkIdle watches an agent with a year of history and a real X session,
// for half a minute in each iteration.
func BenchmarkIdle(b *testing.B) {
	const cpuLimit, memoryLimit = 0.002, 20e6
	d := desk.New(b)
	onX(d)
	d.Env = append(d.Env, "SUBLET_POLICY=", "SUBLET_MAX_LOAD=")
	d.ImportTrace(testenv.Daily(time.Now().AddDate(-1, 0, 0), 364, 8*time.Hour))
	agent, err := procfs.NewProc(d.Start("agent").Process.Pid)
	d.Must(err)
	d.Await(lease.Present)
	time.Sleep(3 * time.Second)
	used := func() (total time.Duration) {
		threads, err := procfs.AllThreads(agent.PID)
		d.Must(err)
		for _, thread := range threads {
			stat, _ := thread.Schedstat()
			total += time.Duration(stat.RunningNanoseconds)
		}
		return total
	}
	before := used()
	for b.Loop() {
		time.Sleep(30 * time.Second)
	}
	share := float64(used()-before) / float64(b.Elapsed())
	status, err := agent.NewStatus()
	d.Must(err)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*share, "%core")
	b.ReportMetric(share/cpuLimit, "cpu/limit")
	b.ReportMetric(float64(status.RssAnon)/1e6, "private-MB")
	b.ReportMetric(float64(status.RssAnon)/memoryLimit, "memory/limit")
}
