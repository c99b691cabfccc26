package boinc

import (
	"fmt"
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
	source := sourceOf(slots, mountsOf(os.Getpid()))
	for _, monitor := range monitors {
		for _, child := range all.Children(monitor.PID) {
			if slot, ok := mountedSlot(mountsOf(child.PID), source); ok {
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

// mount is one line of /proc/PID/mountinfo; see proc_pid_mountinfo(5).
type mount struct {
	source
	point string
}

// mountsOf is empty if the process has gone.
func mountsOf(pid int) []mount {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/mountinfo", pid))
	return parseMounts(string(text))
}

var unescape = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace

func parseMounts(text string) (mounts []mount) {
	const device, root, point = 2, 3, 4
	for line := range strings.Lines(text) {
		if fields := strings.Split(line, " "); len(fields) > point {
			folder := strings.TrimSuffix(unescape(fields[root]), "//deleted")
			mounts = append(mounts, mount{source{fields[device], folder}, unescape(fields[point])})
		}
	}
	return mounts
}

// sourceOf takes a path with no links. Of two mounts at one point, the later counts.
func sourceOf(folder string, mounts []mount) (found source) {
	longest := 0
	for _, m := range mounts {
		below, ok := strings.CutPrefix(folder+"/", strings.TrimSuffix(m.point, "/")+"/")
		if ok && len(m.point) >= longest {
			found, longest = source{m.device, path.Join(m.path, below)}, len(m.point)
		}
	}
	return found
}

func mountedSlot(mounts []mount, slots source) (slot string, ok bool) {
	for _, m := range mounts {
		slot = path.Base(m.path)
		if _, err := strconv.Atoi(slot); err == nil && (source{m.device, path.Dir(m.path)}) == slots {
			return slot, true
		}
	}
	return "", false
}
