package sensor

import (
	"os"
	"strconv"
)

func procPath(pid int) string { return "/proc/" + strconv.Itoa(pid) }

// contextSwitches returns a count that rises whenever a process's main thread
// starts or stops running, or 0 once it has ended. It needs no right to trace the
// process.
func (m machine) contextSwitches(pid int) uint64 {
	proc, err := m.proc()
	if err != nil {
		return 0
	}
	p, err := proc.Proc(pid)
	if err != nil {
		return 0
	}
	stat, err := p.Stat()
	if err != nil {
		return 0
	}
	status, _ := p.NewStatus()
	// The kernel counts only the switches away from a thread.
	switches := 2 * status.TotalCtxtSwitches()
	if stat.State == "R" {
		switches++
	}
	return switches
}

// openFiles returns what a process's descriptors lead to, or nothing if this
// process may not trace it.
func (m machine) openFiles(pid int) []string {
	var targets []string
	for _, link := range entries(m.path(procPath(pid)+"/fd"), "*") {
		if target, err := os.Readlink(link); err == nil {
			targets = append(targets, target)
		}
	}
	return targets
}
