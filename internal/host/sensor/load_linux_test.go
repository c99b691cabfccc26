package sensor

import (
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"sublet/test/testenv"
)

// task is a process in a made-up /proc, which gives exact figures.
type task struct{ parent, own, children, flags, policy int }

const (
	shellPID = 1<<23 + iota // Above any real one.
	workerPID
	guestPID
)

// loadRig steps a load sensor through intervals of 500 ticks.
type loadRig struct {
	*rig
	load  *load
	now   time.Time
	ticks int
	tasks map[int]*task
}

func newLoadRig(t *testing.T) *loadRig {
	r := &loadRig{rig: newRig(t), now: time.Now(), ticks: 1e6}
	r.opts.IsGuest = func(pid int) bool { return pid == guestPID }
	r.load = &load{machine: r.machine(), limit: 0.5}
	r.tasks = map[int]*task{shellPID: {own: 1e5}, workerPID: {parent: shellPID, own: 1e5}, guestPID: {}, os.Getpid(): {}}
	if cores := r.step(0); cores != 0 {
		t.Fatalf("the time before start-up counted as %v cores", cores)
	}
	return r
}

func (r *loadRig) step(ticks int) float64 {
	r.now, r.ticks = r.now.Add(loadPeriod), r.ticks+ticks
	r.must(os.RemoveAll(r.path("proc")))
	r.write("proc/stat", fmt.Sprintf("cpu  %d 0 0 0 0 0 0 0 0 0\n", r.ticks))
	for pid, p := range r.tasks {
		r.write(fmt.Sprintf("proc/%d/stat", pid), fmt.Sprintf("%d (a) b) R %d 0 0 0 0 %d 0 0 0 0 %d 0 %d 0 %s%d %s\n",
			pid, p.parent, p.flags, p.own, p.children, strings.Repeat("0 ", 23), p.policy, strings.Repeat("0 ", 11)))
	}
	table, err := procfs.NewFS(r.path("proc"))
	r.must(err)
	cores, err := r.load.sample(table, r.now)
	r.must(err)
	return cores
}

func TestLoadIsOnlyTheOwners(t *testing.T) {
	for _, c := range []struct {
		name string
		work func(tasks map[int]*task)
		want float64
	}{
		{"the owner's process", func(p map[int]*task) { p[workerPID].own += 500 }, 1},
		{"short-lived children", func(p map[int]*task) { p[workerPID].children += 500 }, 1},
		{"the guest", func(p map[int]*task) { p[guestPID].own += 250; p[guestPID].children += 250 }, 0},
		{"sublet", func(p map[int]*task) { p[os.Getpid()].own += 500 }, 0},
		{"a kernel thread", func(p map[int]*task) { p[workerPID].own += 500; p[workerPID].flags = kernelThreadFlag }, 0},
		{"SCHED_IDLE", func(p map[int]*task) { p[workerPID].own += 500; p[workerPID].policy = unix.SCHED_IDLE }, 0},
		{"the past of a child that ends", func(p map[int]*task) {
			delete(p, workerPID)
			p[shellPID].children = 1e5
		}, 0},
	} {
		r := newLoadRig(t)
		var cores float64
		for range 12 {
			c.work(r.tasks)
			cores = r.step(500)
		}
		if math.Abs(cores-c.want) > 0.001 {
			t.Errorf("%s: got %.3f cores, want %v", c.name, cores, c.want)
		}
	}
}

func TestBusyStartsAboveTheLimitAndEndsWellBelow(t *testing.T) {
	r := newLoadRig(t)
	for _, c := range []struct {
		ticks int
		want  bool
	}{{10, false}, {225, false}, {275, true}, {225, true}, {175, false}} {
		for range 12 {
			r.tasks[workerPID].own += c.ticks
			r.step(c.ticks)
		}
		if r.load.busy != c.want {
			t.Errorf("at %v cores, busy is %v", float64(c.ticks)/500, r.load.busy)
		}
	}
}

func TestRealChildrenTooShortToScanMakeItBusy(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	work := r.command("sh", "-c", "while :; do /bin/true; done")
	r.start(work)
	r.opts.MaxLoad = 0.002
	r.opts.IsGuest = func(pid int) bool { return pid != work.Process.Pid }
	s := r.open()
	testenv.Eventually(t, "busy", func() bool { return s.Read().Busy })
}
