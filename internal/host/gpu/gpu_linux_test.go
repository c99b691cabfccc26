package gpu

import (
	"slices"
	"strings"
	"testing"
	"time"

	"sublet/test/testenv"
)

const (
	builtIn, first, second, third = "0000:00:02.0", "0000:01:00.0", "0000:02:00.0", "0000:03:00.0"
	gib                           = 1 << 30
)

func TestIntegratedGraphicsAreGivenOnlyWhereThereIsNoOther(t *testing.T) {
	r := newRig(t)
	r.drm(builtIn, "i915", 0)
	if got := r.find().IDs(); !slices.Equal(got, []string{builtIn}) {
		t.Error(got)
	}
	r.nvidia(first, 0)
	if got := r.find().IDs(); !slices.Equal(got, []string{first}) {
		t.Error(got)
	}
}

func TestCardsThatOnlyNvidiaSMIKnows(t *testing.T) {
	r := newRig(t)
	r.answer("echo '0, 00000000:0A:00.0, GPU-1'")
	r.find()
	if got := r.find().IDs(); !slices.Equal(got, []string{"0000:0a:00.0"}) || r.calls() != 1 {
		t.Errorf("%v after %d calls", got, r.calls())
	}
	r = newRig(t)
	r.answer("echo '0, 00000000:0A:00.0, GPU-1'")
	r.set(first, "vendor", nvidia)
	if len(r.find()) != 0 || r.calls() != 0 {
		t.Error("nvidia-smi was run for a card that the owner had left without a driver")
	}
}

func TestAJobSeesItsOwnCards(t *testing.T) {
	geforces, radeons, arcs := newRig(t), newRig(t), newRig(t)
	for i, id := range []string{first, second, third} {
		geforces.nvidia(id, 2-i)
		radeons.drm(id, "amdgpu", 16*gib)
		arcs.drm(id, "xe", 0)
	}
	geforces.set(first, "boot_vga", 1)
	arcs.drm(builtIn, "i915", 0)
	for node, minor := range map[string]string{"0": "0", "2": "130", "9": "129", "10": "128"} {
		radeons.write("sys/class/kfd/kfd/topology/nodes/"+node+"/properties", "drm_render_minor "+minor)
	}
	const order, hierarchy = " CUDA_DEVICE_ORDER=PCI_BUS_ID", " ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE"
	for _, c := range []struct {
		rig   *rig
		env   string
		n     int
		taken []string
		want  string
	}{
		{geforces, "A=b", 1, nil, "A=b CUDA_VISIBLE_DEVICES=1" + order},
		{geforces, "", 2, []string{second}, "CUDA_VISIBLE_DEVICES=0,2" + order},
		{geforces, "CUDA_VISIBLE_DEVICES=2", 1, nil, "CUDA_VISIBLE_DEVICES=2" + order},
		{geforces, "CUDA_VISIBLE_DEVICES=GPU-22", 1, nil, "CUDA_VISIBLE_DEVICES=0" + order},
		{geforces, "CUDA_VISIBLE_DEVICES=2", 1, []string{third}, "waits"},
		{geforces, "CUDA_VISIBLE_DEVICES=", 1, nil, "waits"},
		{geforces, "CUDA_VISIBLE_DEVICES=0,-1,1", 2, nil, "waits"},
		{geforces, "A=b", 0, nil, "A=b"},
		{geforces, "CUDA_VISIBLE_DEVICES=2,1", 0, []string{first}, "CUDA_VISIBLE_DEVICES=2,1"},
		{geforces, "", 0, []string{first}, "CUDA_VISIBLE_DEVICES=1,2" + order},
		{geforces, "CUDA_VISIBLE_DEVICES=0", 0, []string{first}, "CUDA_VISIBLE_DEVICES=-1" + order},
		{radeons, "", 1, nil, "ROCR_VISIBLE_DEVICES=2 HIP_VISIBLE_DEVICES=0"},
		{radeons, "ROCR_VISIBLE_DEVICES=2,1 CUDA_VISIBLE_DEVICES=1", 1, nil, "ROCR_VISIBLE_DEVICES=1 HIP_VISIBLE_DEVICES=0"},
		{radeons, "HIP_VISIBLE_DEVICES=0", 1, nil, "ROCR_VISIBLE_DEVICES=0 HIP_VISIBLE_DEVICES=0"},
		{radeons, "", 0, []string{first, second, third}, "ROCR_VISIBLE_DEVICES=-1 HIP_VISIBLE_DEVICES=-1"},
		{arcs, "ZE_ENABLE_PCI_ID_DEVICE_ORDER=1", 1, nil, "ZE_AFFINITY_MASK=0" + hierarchy},
		{arcs, "ZE_AFFINITY_MASK=1.0,2", 1, []string{second}, "ZE_AFFINITY_MASK=2" + hierarchy},
	} {
		cards, env, got := c.rig.find(), strings.Fields(c.env), "waits"
		if own, ok := cards.Pick(env, c.n, c.taken); ok {
			got = strings.Join(cards.Environ(env, own, c.taken), " ")
		}
		if got != c.want {
			t.Errorf("%d of %q with %v taken: got %q, want %q", c.n, c.env, c.taken, got, c.want)
		}
	}
}

func (r *rig) expectEnd(want string, pids ...int) {
	r.Helper()
	if why := r.mustEnd(r.Context(), pids); !strings.Contains(why, want) || want == "" && why != "" {
		r.Errorf("got %q, want %q", why, want)
	}
}

func TestAFrozenJobKeepsMemoryOnlyWhileHalfIsFree(t *testing.T) {
	r := newRig(t)
	node := r.drm(first, "amdgpu", 16*gib)
	for pid, memory := range map[int]string{1: "3145728 KiB", 2: "3072 MiB", 3: "12 KiB"} {
		r.process(pid, "job", node)
		r.fdinfo(pid, pid/3, "drm-memory-vram:\t"+memory+"\ndrm-resident-vram:\t"+memory+"\ndrm-resident-gtt:\t9000 MiB")
	}
	r.process(4, "job", "/dev/null")
	r.set(first, "mem_info_vram_used", 8*gib)
	r.expectEnd("", 1, 2)
	r.set(first, "mem_info_vram_used", 12*gib)
	r.expectEnd("it held 3.0 GiB on GPU "+first+", of which only 25% was free", 1, 2)
	r.expectEnd("", 3, 4)
	r.set(first, "power/runtime_status", "suspended")
	r.expectEnd("", 1, 2)
}

func TestTheHalfOfAnNVIDIACard(t *testing.T) {
	r := newRig(t)
	node := r.nvidia(first, 0)
	r.process(1, "train", node)
	r.process(2, "looked", node)
	r.process(3, "plain", "/dev/null")
	r.answer("echo 4096, 8192")
	if r.expectEnd("", 3); r.calls() > 0 {
		t.Error("nvidia-smi was run for a job with no card")
	}
	r.expectEnd("", 1)
	r.answer(`case $1 in pmon) table '0 1 C 0 0 - - - - 5120 0 train';; *) echo 2048, 8192; esac`)
	r.expectEnd("5.0 GiB on GPU "+first+", of which only 25%", 1)
	r.expectEnd("", 2)
	r.answer("echo 'Failed to initialize NVML'; exit 18")
	r.expectEnd("not known (nvidia-smi: Failed to initialize NVML)", 1)
}

func TestAHungNvidiaSMIIsGivenUpAndTriedAgainLater(t *testing.T) {
	r := newRig(t)
	r.process(1, "train", r.nvidia(first, 0))
	r.answer("sleep 1000")
	r.smi.timeout = 100 * time.Millisecond
	r.expectEnd("does not answer", 1)
	if _, err := (&Meter{machine: r.machine, isGuest: isGuest}).Read(t.Context(), time.Now()); err == nil {
		t.Error("the meter did not report it")
	}
	testenv.Eventually(t, "the runs to be killed", func() bool { return r.smi.stuck.Load() == 0 })
	r.answer("echo 8000, 8192")
	r.smi.timeout = time.Minute
	r.expectEnd("", 1)
	r.smi.stuck.Add(1)
	before := r.calls()
	if r.expectEnd("does not answer", 1); r.calls() != before {
		t.Error("another was started beside one that cannot be killed")
	}
}

func FuzzParsers(f *testing.F) {
	f.Add("drm-client-id: 1\ndrm-engine-gfx: 5 ns\ndrm-engine-capacity-gfx: 0\ndrm-resident-vram0: 1 MiB")
	f.Add("# gpu pid type sm\n0 12 C 250 extra\n0 - - -")
	f.Fuzz(func(t *testing.T, text string) {
		for _, e := range parseClient(text).engines {
			if e.capacity < 1 || e.busy < 0 {
				t.Error(e)
			}
		}
		processes, _ := parseMonitor(text)
		for _, p := range processes {
			if p.pid < 1 || p.share < 0 || p.share > 1 || p.bytes < 0 {
				t.Error(p)
			}
		}
	})
}
