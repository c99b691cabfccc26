package container

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sublet/internal/host/proc"
)

// helpers are the programs that podman leaves beside its containers. Some serve all of a
// user's containers, whoever started them. They idle while their containers are frozen,
// and end with the last of them.
var helpers = []string{
	"conmon", "podman pause", "aardvark-dns", "fuse-overlayfs", "rootlessport", "slirp4netns", "pasta", "pasta.avx2", "passt.avx2",
}

func nameOf(pid int) string { return proc.Value(proc.Of(pid).Path("comm")) }

// Spared picks the job's descendants that must not be frozen, signalled or waited for.
// Those are podman's helpers, its clearing up after a container, and a container that is
// older than the job and so the owner's. The members must have parents first.
func (s *Set) Spared(members []int) map[int]bool {
	spared, whole := map[int]bool{}, map[int]bool{}
	for _, pid := range members {
		process, name := proc.Of(pid), nameOf(pid)
		parent := 0
		if len(spared) > 0 {
			parent = int(process.Count("status", "PPid"))
		}
		switch {
		case whole[parent], name == "conmon" && s.isOwners(process.Args()), name == "podman" && isCleanup(process.Args()):
			spared[pid], whole[pid] = true, true
		case spared[parent] && nameOf(parent) == "conmon":
			// A container has its own mounts. Any other child is the runtime or the clearing
			// up, which its name does not show until its exec is over.
			if mounts := process.Link("ns/mnt"); mounts != "" && mounts == proc.Of(parent).Link("ns/mnt") {
				spared[pid], whole[pid] = true, true
			}
		case isHelper(name, process):
			spared[pid] = true
		}
	}
	return spared
}

func isHelper(name string, process proc.Dir) bool {
	switch name {
	case "catatonit":
		return slices.Equal(process.Args(), []string{"catatonit", "-P"})
	case "dnsmasq":
		return strings.Contains(process.Read("cmdline"), "/cni/dnsname/")
	}
	return slices.Contains(helpers, name)
}

func isCleanup(args []string) bool { return proc.Option(args, "container") == "cleanup" }

// isExec tells the conmon of `podman exec` from that of a container.
func isExec(conmon []string) bool { return slices.Contains(conmon, "-e") }

// isOwners reports whether a conmon runs a container that was made before the job began.
// The folder above the bundle is last changed when the container is made.
func (s *Set) isOwners(conmon []string) bool {
	bundle := proc.Option(conmon, "-b")
	if isExec(conmon) || bundle == "" {
		return false
	}
	began, err := os.Stat(filepath.Join(s.dir, planFile))
	if err != nil {
		// No job has begun, so the container is left from an earlier one of this keeper.
		return true
	}
	made, err := os.Stat(filepath.Dir(bundle))
	return err == nil && made.ModTime().Before(began.ModTime())
}

// lowerPodman gives the least weight to the cgroups that podman has made for the job,
// in which the idle priority of its threads counts for nothing. Each conmon has become a
// child of this process, which is the job's subreaper.
func (s *Set) lowerPodman() {
	for _, conmon := range children(os.Getpid()) {
		if nameOf(conmon) != "conmon" {
			continue
		}
		args := proc.Of(conmon).Args()
		id := proc.Option(args, "-c")
		if !fullID.MatchString(id) || isExec(args) || s.isOwners(args) {
			continue
		}
		for _, pid := range children(conmon) {
			if dir := cgroupNamed(pid, id); dir != "" && proc.Number(proc.Value(dir+"/cpu.weight")) > 1 {
				_ = os.WriteFile(dir+"/cpu.weight", []byte("1"), 0o600)
			}
		}
	}
}

func children(parent int) (pids []int) {
	lists, _ := filepath.Glob(proc.Of(parent).Path("task/*/children"))
	for _, list := range lists {
		for word := range strings.FieldsSeq(proc.Value(list)) {
			pid, _ := strconv.Atoi(word)
			pids = append(pids, pid)
		}
	}
	return pids
}
