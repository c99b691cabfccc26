package testenv

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

var pendingSignals = regexp.MustCompile(`(?m)^(?:SigPnd|ShdPnd):\s*([0-9a-f]+)$`)

// Stopped reports whether a signal or a tracer keeps a process from running. A shell inside
// vfork cannot stop until its child has moved on, so it counts if it has been
// told to stop, or if that child is stopped.
func Stopped(pid int) bool {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	if stat, _ := proc.Stat(); strings.EqualFold(stat.State, "T") {
		return true
	}
	if wchan, _ := proc.Wchan(); wchan != "kernel_clone" {
		return false
	}
	const sigstop = 1 << (19 - 1)
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	for _, match := range pendingSignals.FindAllSubmatch(status, -1) {
		if mask, _ := strconv.ParseUint(string(match[1]), 16, 64); mask&sigstop != 0 {
			return true
		}
	}
	all, _ := procfs.AllProcs()
	for _, child := range all {
		if stat, _ := child.Stat(); stat.PPID == pid && strings.EqualFold(stat.State, "T") {
			return true
		}
	}
	return false
}
