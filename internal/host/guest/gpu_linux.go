package guest

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// gpusHeld lists the GPU devices that the processes hold open, in order.
func gpusHeld(proc string, pids []int) string {
	held := map[string]bool{}
	for _, pid := range pids {
		dir := filepath.Join(proc, strconv.Itoa(pid), "fd")
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if target, err := os.Readlink(filepath.Join(dir, entry.Name())); err == nil && isGPU(target) {
				held[target] = true
			}
		}
	}
	return strings.Join(slices.Sorted(maps.Keys(held)), ", ")
}

func isGPU(path string) bool {
	return strings.HasPrefix(path, "/dev/nvidia") || strings.HasPrefix(path, "/dev/dri/") || path == "/dev/kfd"
}

// GPUsHeld names the GPU devices that the processes hold open, or is "".
func GPUsHeld(pids []int) string { return gpusHeld("/proc", pids) }
