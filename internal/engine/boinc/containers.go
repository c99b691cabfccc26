package boinc

import (
	"os"
	"path"
	"strconv"
	"strings"

	"sublet/internal/host/proc"
)

// monitorNames are the parents of a container's first process: Podman's, then Docker's.
var monitorNames = []string{"conmon", "conmonrs", "containerd-shim"}

// findContainers returns the first process of each container in which a slot is
// mounted, as BOINC's docker_wrapper has it. It reads only tables of mounts: to ask
// Docker or Podman takes too long, and more rights than the agent's service has.
func findContainers(all proc.Table, slots string) (found []worker) {
	monitors := all.Named(monitorNames...)
	if len(monitors) == 0 {
		return nil
	}
	source := sourceOf(slots, proc.Of(os.Getpid()).Mounts())
	for _, monitor := range monitors {
		for _, child := range all.Children(monitor.PID) {
			if slot, ok := mountedSlot(proc.Of(child.PID).Mounts(), source); ok {
				found = append(found, worker{container, child.PID, slot})
			}
		}
	}
	return found
}

// source names a folder by its file system, and so alike in every mount namespace.
type source struct {
	device string
	// path begins at the file system's own root.
	path string
}

// sourceOf takes a path with no links. Of two mounts at one point, the later counts.
func sourceOf(folder string, mounts []proc.Mount) (found source) {
	longest := 0
	for _, m := range mounts {
		below, ok := strings.CutPrefix(folder+"/", strings.TrimSuffix(m.Point, "/")+"/")
		if ok && len(m.Point) >= longest {
			found, longest = source{m.Device, path.Join(m.Root, below)}, len(m.Point)
		}
	}
	return found
}

func mountedSlot(mounts []proc.Mount, slots source) (slot string, ok bool) {
	for _, m := range mounts {
		slot = path.Base(m.Root)
		if _, err := strconv.Atoi(slot); err == nil && (source{m.Device, path.Dir(m.Root)}) == slots {
			return slot, true
		}
	}
	return "", false
}
