package guest

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"sublet/internal/host/guest/container"
	"sublet/internal/host/proc"
)

const (
	// containersFolder is in a keeper's folder.
	containersFolder = "containers"
	// helpersLeaf is the cgroup, beside a job's, of the processes that its tree spares.
	helpersLeaf = "sublet-helpers"
)

// newFreezer returns the group of a keeper's descendants, and of the containers that are
// recorded in its folder.
func newFreezer(keeper int, dir string) (*freezer, error) {
	tree, err := treeUnder(keeper)
	if err != nil {
		return nil, err
	}
	containers := container.Open(filepath.Join(dir, containersFolder))
	tree.spare = containers.Spared
	return &freezer{tree: tree, containers: containers}, nil
}

// prepareContainers returns the job's environment, and why the job is refused if it is.
func (f *freezer) prepareContainers(s settings, rights *syscall.Credential) (env []string, refusal string) {
	env = convert[string](s.Env)
	if env == nil {
		env = os.Environ()
	}
	changed, err := f.containers.Begin(container.Job{Command: convert[string](s.Command), Env: env, Dir: string(s.Dir), User: rights})
	if err != nil {
		return env, err.Error()
	}
	return changed, ""
}

func (f *freezer) inContainer(pid int) bool { return slices.Contains(f.containers.PIDs(), pid) }

// hasContainer reports whether a daemon or one of podman's helpers runs a container of the job's.
func (f *freezer) hasContainer() bool {
	return f.containers.Running() || slices.ContainsFunc(f.tree.members, func(p *proc.Handle) bool {
		return !p.Ended() && f.tree.spared[p.Parent] && !f.tree.spared[p.PID]
	})
}

// evictSpared takes the spared processes out of the job's cgroup, so that they are not
// frozen or killed with it.
func (f *freezer) evictSpared() {
	for pid := range f.tree.spared {
		if f.cgroup != "" && f.cgroup.holds(pid) {
			beside := cgroup(filepath.Join(filepath.Dir(string(f.cgroup)), helpersLeaf))
			_ = os.Mkdir(string(beside), 0o755)
			_ = beside.write("cgroup.procs", strconv.Itoa(pid))
		}
	}
}

// outside returns those of some processes that are not in the cgroup, as a container's are not.
func (c cgroup) outside(pids []int) []int { return slices.DeleteFunc(slices.Clone(pids), c.holds) }
