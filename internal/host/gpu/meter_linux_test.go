package gpu

import (
	"fmt"
	"math"
	"testing"
	"time"
)

const guestPID = 66

func isGuest(pid int) bool { return pid == guestPID }

// reader returns a function that checks the next reading of a meter, a period after the last.
func (r *rig) reader() func(want float64) {
	meter, now := &Meter{machine: r.machine, isGuest: isGuest}, time.Now()
	return func(want float64) {
		r.Helper()
		now = now.Add(Period)
		if use, err := meter.Read(r.Context(), now); err != nil || math.Abs(use.Share-want) > 0.001 {
			r.Errorf("got %+v and %v, want a share of %v", use, err, want)
		}
	}
}

func busyFor(periods float64) string {
	return fmt.Sprintf("drm-engine-gfx:\t%.0f ns", periods*float64(Period))
}

func TestOnlyTheOwnersOwnWorkCounts(t *testing.T) {
	for _, c := range []struct {
		pid       int
		name, exe string
		want      float64
	}{
		{1, "blender", "/usr/bin/blender", 0.9},
		{guestPID, "blender", "/usr/bin/blender", 0},
		{1, "kwin_wayland", "/usr/bin/kwin_wayland", 0},
		{1, "glmatrix", "/usr/libexec/xscreensaver/glmatrix", 0},
	} {
		r := newRig(t)
		node, read := r.drm(first, "amdgpu", 8*gib), r.reader()
		r.process(c.pid, c.name, node)
		r.link(fmt.Sprintf("proc/%d/exe", c.pid), c.exe)
		r.process(2, "shares-it", node)
		for i, want := range []float64{0, c.want, c.want} {
			r.fdinfo(c.pid, 7, busyFor(100+0.9*float64(i)))
			r.fdinfo(2, 7, busyFor(100+0.9*float64(i)))
			read(want)
		}
	}
}

func TestCountersOfEachKind(t *testing.T) {
	r := newRig(t)
	r.process(1, "render", r.drm(first, "xe", 0))
	read := r.reader()
	for _, step := range []struct{ busy, want float64 }{{5, 0}, {4, 0}, {5.5, 0.5}} {
		r.fdinfo(1, 1, busyFor(step.busy))
		read(step.want)
	}
	for i, want := range []float64{0, 0.25} {
		r.fdinfo(1, 2, fmt.Sprintf("drm-cycles-ccs:\t%d\ndrm-total-cycles-ccs:\t%d\ndrm-engine-capacity-ccs:\t4", 1000*i, 5000+1000*i))
		read(want)
	}
}

func TestAnOldProcessThatOpensACardIsFound(t *testing.T) {
	r := newRig(t)
	node, read := r.drm(first, "i915", 0), r.reader()
	r.process(1, "editor")
	for range 3 {
		read(0)
	}
	r.process(1, "editor", node)
	r.fdinfo(1, 1, busyFor(0))
	for range rescanEvery {
		read(0)
	}
	r.fdinfo(1, 1, busyFor(1))
	read(1)
}

func TestROCmIsSeenByTheCardsOwnLoad(t *testing.T) {
	r := newRig(t)
	node, read := r.drm(first, "amdgpu", 8*gib), r.reader()
	r.set(first, "gpu_busy_percent", 80)
	read(0)
	r.process(1, "train", node, computeNode)
	read(0.8)
	r.process(guestPID, "train", node, computeNode)
	read(0)
}

func TestNVIDIAsCardsAreAskedAboutSeldomAndNeverAsleep(t *testing.T) {
	r := newRig(t)
	r.nvidia(first, 0)
	r.process(1, "gnome-shell")
	r.process(2, "blender")
	r.process(guestPID, "train")
	read := r.reader()
	r.answer(`table '0 1 G 30 1 - - - - 90 0 gnome-shell' '0 2 C+G - - - - - - 90 0 blender' '0 66 C 60 9 - - - - 900 0 train' '0 5 C 9 9 - - - - 9 0 ended'`)
	for range smiRest / Period {
		read(0)
	}
	r.set(first, "power/runtime_status", "suspended")
	for range 2 * smiLongestRest / Period {
		read(0)
	}
	if r.calls() != 1 {
		t.Errorf("nvidia-smi ran %d times", r.calls())
	}
	r.set(first, "power/runtime_status", "active")
	r.answer(`table '0 2 C+G 97 40 - - - - 90 0 blender'`)
	read(0.97)
	r.answer(`table '0 - - - - - - - - - - -'`)
	read(0)
}

func TestANewProcessCutsALongRestShort(t *testing.T) {
	r := newRig(t)
	node := r.nvidia(first, 0)
	r.answer("table")
	meter, now := &Meter{machine: r.machine, isGuest: isGuest}, time.Now()
	callsAfter := func(wait time.Duration) int {
		_, err := meter.Read(t.Context(), now.Add(wait))
		r.must(err)
		return r.calls()
	}
	callsAfter(0)
	meter.smiDue = now.Add(smiLongestRest)
	if callsAfter(2*smiRest) != 1 {
		t.Error("it was asked with no cause")
	}
	r.process(1, "blender", node)
	if callsAfter(3*smiRest) != 2 {
		t.Error("it was not asked")
	}
}

func TestADriverThatDoesNotTellProcessesApart(t *testing.T) {
	r := newRig(t)
	node := r.nvidia(first, 0)
	r.answer(`case $1 in pmon) echo 'Not supported on the device(s)'; exit 3;; *) echo 70; esac`)
	read := r.reader()
	read(0.7)
	r.process(guestPID, "train", node)
	read(0)
}

// BenchmarkMeter gives the share of a core that listing this machine's descriptors takes,
// for each hundred processes.
func BenchmarkMeter(b *testing.B) {
	m := NewMeter("/", isGuest)
	m.listHolders()
	m.listHolders()
	for b.Loop() {
		m.listHolders()
	}
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N)/Period.Seconds()*100*100/float64(len(m.holders)), "%core/100procs")
}
