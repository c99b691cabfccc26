package hardware

import (
	"context"
	"errors"
	"os"
	"reflect"
	"testing"
	"testing/fstest"
	"time"
)

func systemOf(t *testing.T, files map[string]string) Reading {
	tree := fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	root := t.TempDir()
	if err := os.CopyFS(root, tree); err != nil {
		t.Fatal(err)
	}
	return readSystem(root)
}

func TestAReadingGivesTheKernelsFiguresAndCountsEachGPUOnce(t *testing.T) {
	got := systemOf(t, map[string]string{
		"proc/loadavg":      "1.50 0.75 0.25 2/146 28392\n",
		"proc/meminfo":      "MemTotal: 4096 kB\nMemAvailable: 1024 kB\n",
		"proc/pressure/cpu": "some avg10=25.00 avg60=19.06 avg300=21.22 total=3000000\n",
		"proc/pressure/io":  "some avg10=50.00 avg60=0.00 avg300=0.00 total=1\n",

		"sys/class/drm/renderD128/device/vendor":           "0x8086\n",
		"sys/class/drm/renderD129/device/vendor":           "0x10de\n",
		"sys/class/drm/card2/device/vendor":                "0x1a03\n",
		"proc/driver/nvidia/gpus/0000:01:00.0/information": "",
		"proc/driver/nvidia/gpus/0000:02:00.0/information": "",
		"dev/nvidia0": "", "dev/nvidiactl": "", "dev/nvidia-uvm": "",
	})
	want := Reading{
		Load: &LoadAverages{1.5, 0.75, 0.25}, Pressure: &Pressure{CPU: 0.25, IO: 0.5, CPUStalled: 3 * time.Second},
		Memory: 4 << 20, MemoryAvailable: 1 << 20, GPUs: 3,
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %+v, %+v", got, got.Load, got.Pressure)
	}
}

func TestWhatTheKernelDoesNotKeepIsUnknownRatherThanZero(t *testing.T) {
	if got := systemOf(t, map[string]string{"proc/loadavg": "nonsense"}); got != (Reading{}) {
		t.Errorf("got %+v", got)
	}
	if got := Read(); got.Cores < 1 || got.Load == nil || got.Memory < got.MemoryAvailable || got.Memory == 0 {
		t.Errorf("this machine reads as %+v", got)
	}
}

func TestTheBenchmarkMeasuresUntilItIsCancelled(t *testing.T) {
	speed, err := Benchmark(t.Context())
	if err != nil || speed.Ratio <= 0 || speed.WallToCPU() <= 0 {
		t.Errorf("got %+v, %v", speed, err)
	}
	t.Logf("%+v", speed)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Benchmark(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
