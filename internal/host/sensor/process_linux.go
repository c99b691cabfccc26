package sensor

import (
	"slices"
	"strconv"

	"github.com/prometheus/procfs"
)

func procPath(pid int) string { return "/proc/" + strconv.Itoa(pid) }

// readProcess returns the zero value if the process has ended or may not be read.
func readProcess[T any](m machine, pid int, read func(procfs.Proc) (T, error)) (value T) {
	if proc, err := m.proc(); err == nil {
		if p, err := proc.Proc(pid); err == nil {
			value, _ = read(p)
		}
	}
	return value
}

func (m machine) status(pid int) procfs.ProcStatus { return readProcess(m, pid, procfs.Proc.NewStatus) }

// bytesWritten counts what went to sockets and pipes too.
func (m machine) bytesWritten(pid int) uint64 { return readProcess(m, pid, procfs.Proc.IO).WChar }

// contextSwitches returns a count that changes whenever a process's main thread
// starts or stops running. It needs no right to trace the process.
func (m machine) contextSwitches(pid int) uint64 {
	// The kernel counts only the switches away from a thread.
	running := readProcess(m, pid, procfs.Proc.Stat).State == "R"
	switches := 2 * m.status(pid).TotalCtxtSwitches()
	if running {
		switches++
	}
	return switches
}

// openFiles returns what a process's descriptors lead to, or nothing if this
// process may not trace it.
func (m machine) openFiles(pid int) []string {
	return readProcess(m, pid, procfs.Proc.FileDescriptorTargets)
}

// guestHasOpen reports whether the guest or a service account holds a file.
func (m machine) guestHasOpen(file string) bool {
	proc, err := m.proc()
	if err != nil {
		return false
	}
	all, _ := proc.AllProcs()
	return slices.ContainsFunc(all, func(p procfs.Proc) bool {
		return m.isGuest(p.PID) && slices.Contains(m.openFiles(p.PID), file)
	})
}
