package oomd

import (
	"fmt"
	"testing"
	"testing/fstest"
	"time"
)

const (
	service = "system.slice/systemd-oomd.service/cgroup.procs"
	manager = "user.slice/user-1000.slice/user@1000.service"
)

func pressure(percent float64) *fstest.MapFile {
	const line = "%s avg10=%.2f avg60=0.00 avg300=0.00 total=0\n"
	return &fstest.MapFile{Data: fmt.Appendf(nil, line+line, "some", 100.0, "full", percent)}
}

// machine is a Watch on a fixture, with a clock that only the test moves.
type machine struct {
	watch   Watch
	cgroups fstest.MapFS
	now     time.Time
}

func newMachine() *machine {
	return &machine{cgroups: fstest.MapFS{service: {}}, now: time.Unix(1e9, 0)}
}

// pauses holds a cgroup at a pressure, and returns for how long work was paused.
func (m *machine) pauses(dir string, percent float64, length time.Duration) (paused time.Duration) {
	m.cgroups[dir+"/memory.pressure"] = pressure(percent)
	for range length / time.Second {
		if m.now = m.now.Add(time.Second); m.watch.mustPause(m.cgroups, m.now) {
			paused += time.Second
		}
	}
	return paused
}

func TestWorkPausesForPressureThatLasts(t *testing.T) {
	m := newMachine()
	for _, step := range []struct {
		what         string
		dir          string
		percent      float64
		length, want time.Duration
	}{
		{"low pressure", manager, 39, time.Minute, 0},
		{"a burst", manager, 90, tolerated, 0},
		{"the burst goes on", manager, 90, 5 * time.Second, 5 * time.Second},
		{"relief", manager, 30, time.Minute, 0},
		{"a cgroup that systemd-oomd does not watch", manager + "/sublet-guest-7.scope", 100, time.Minute, 0},
		{"pressure that no pause relieves", "system.slice", 60, time.Hour, longestPause},
		{"which hides no other", manager + "/app.slice", 90, tolerated + time.Second, time.Second},
	} {
		if got := m.pauses(step.dir, step.percent, step.length); got != step.want {
			t.Errorf("%s: paused for %v, want %v", step.what, got, step.want)
		}
	}
}

func TestPressureOfUnknownAgePausesAtOnce(t *testing.T) {
	m := newMachine()
	for _, when := range []string{"at the first look", "at the next lease"} {
		if m.pauses(manager, 90, time.Second) == 0 {
			t.Errorf("no pause %s", when)
		}
		m.now = m.now.Add(time.Hour)
	}
}

func TestNothingPausesWithoutOOMD(t *testing.T) {
	m := newMachine()
	delete(m.cgroups, service)
	if got := m.pauses(manager, 100, time.Minute); got != 0 {
		t.Errorf("paused for %v", got)
	}
}

func TestMemoryAndSwapAreNearlyFullOnlyTogether(t *testing.T) {
	for _, c := range []struct {
		available, swapFree, swapTotal int64
		want                           bool
	}{{10, 10, 160, true}, {1, 100, 160, false}, {100, 0, 160, false}, {1, 0, 0, false}} {
		meminfo := map[string]int64{"MemTotal": 160, "MemAvailable": c.available, "SwapTotal": c.swapTotal, "SwapFree": c.swapFree}
		if nearlyFull(meminfo) != c.want {
			t.Errorf("%+v", c)
		}
	}
}

func FuzzFullPercent(f *testing.F) {
	f.Add(pressure(51.25).Data)
	f.Add([]byte("full avg10=NaN "))
	f.Fuzz(func(t *testing.T, text []byte) {
		if got := fullPercent(text); !(got >= 0 && got <= 100) {
			t.Errorf("got %v", got)
		}
	})
}
