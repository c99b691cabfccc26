package guest

import (
	"maps"
	"slices"
	"strings"

	"sublet/internal/host/proc"
)

// gpusHeld lists the GPU devices that the processes hold open, in order.
func gpusHeld(table proc.Root, pids []int) string {
	held := map[string]bool{}
	for _, pid := range pids {
		for _, target := range table.Dir(pid).OpenFiles() {
			if isGPU(target) {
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
func GPUsHeld(pids []int) string { return gpusHeld(proc.System, pids) }
