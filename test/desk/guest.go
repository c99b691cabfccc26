//go:build linux

package desk

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"

	"sublet/test/testenv"
)

// Stubborn is a guest of three processes that never sleep for long: a shell, a
// child in a session of its own, and a child that ignores signals.
var Stubborn = []string{"sh", "-c", `
	loop='echo $$ >> "$DESK/pids"; while :; do sleep 0.05; done'
	setsid sh -c "$loop" &
	sh -c "trap '' TERM INT HUP TSTP; $loop" &
	eval "$loop"`}

// Run returns the arguments that run a guest.
func Run(guest []string, flags ...string) []string {
	return slices.Concat([]string{"run"}, flags, []string{"--"}, guest)
}

// GuestPIDs returns the living processes that wrote their ids to $DESK/pids.
func (d *Desk) GuestPIDs() []int {
	text, _ := os.ReadFile(d.Dir + "/pids")
	var pids []int
	for word := range strings.FieldsSeq(string(text)) {
		// An id whose process has gone may be another's by now.
		pid, _ := strconv.Atoi(word)
		if d.started(pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// started reports whether a process descends from a command run at this desk.
func (d *Desk) started(pid int) bool {
	environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return slices.Contains(strings.Split(string(environment), "\x00"), "DESK="+d.Dir)
}

// clear kills what the test started and left, such as guests and keepers, which
// are made to outlive their agent. They may fork meanwhile, so it looks again
// until it finds no new one.
func (d *Desk) clear() {
	killed := map[int]bool{}
	for found := true; found; {
		found = false
		all, _ := procfs.AllProcs()
		for _, proc := range all {
			if proc.PID != os.Getpid() && !killed[proc.PID] && d.started(proc.PID) {
				_ = syscall.Kill(proc.PID, syscall.SIGKILL)
				killed[proc.PID], found = true, true
			}
		}
	}
}

// Frozen reports whether a process is stopped, by a signal or by its cgroup.
func Frozen(pid int) bool {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	if testenv.Stopped(pid) {
		return true
	}
	groups, _ := proc.Cgroups()
	return slices.ContainsFunc(groups, func(group procfs.Cgroup) bool {
		events, _ := os.ReadFile("/sys/fs/cgroup" + group.Path + "/cgroup.events")
		return strings.Contains(string(events), "frozen 1")
	})
}

// GuestIs reports whether all of the Stubborn guest is frozen, or all of it is running.
func (d *Desk) GuestIs(wantFrozen bool) bool {
	pids := d.GuestPIDs()
	return len(pids) == 3 && !slices.ContainsFunc(pids, func(pid int) bool { return Frozen(pid) != wantFrozen })
}

// AwaitRunning waits for the Stubborn guest to run.
func (d *Desk) AwaitRunning() {
	d.Helper()
	testenv.Eventually(d, "the whole guest to run", func() bool { return d.GuestIs(false) })
}

// AwaitFrozen waits for the Stubborn guest to be frozen.
func (d *Desk) AwaitFrozen() {
	d.Helper()
	testenv.Eventually(d, "the whole guest to be alive and frozen", func() bool { return d.GuestIs(true) })
}
