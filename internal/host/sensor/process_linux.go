package sensor

import (
	"slices"

	"sublet/internal/host/account"
	"sublet/internal/host/proc"
	"sublet/internal/model/user"
)

func (m machine) processes() proc.Root { return proc.Root(m.path("/proc")) }

func (m machine) process(pid int) proc.Dir { return m.processes().Dir(pid) }

// sleeps counts the times that a process's main thread has waited.
func (m machine) sleeps(pid int) uint64 {
	return m.process(pid).Count("status", "voluntary_ctxt_switches")
}

// bytesWritten counts what went to sockets and pipes too.
func (m machine) bytesWritten(pid int) uint64 { return m.process(pid).Count("io", "wchar") }

// contextSwitches returns a count that changes whenever a process's main thread
// starts or stops running. It needs no right to trace the process.
func (m machine) contextSwitches(pid int) uint64 {
	// The kernel counts only the switches away from a thread.
	status, _ := m.process(pid).Status()
	switches := 2 * (m.sleeps(pid) + m.process(pid).Count("status", "nonvoluntary_ctxt_switches"))
	if status.State == 'R' {
		switches++
	}
	return switches
}

// hasOpen is false if this process may not trace the other.
func (m machine) hasOpen(pid int, file string) bool {
	for _, target := range m.process(pid).OpenFiles() {
		if target == file {
			return true
		}
	}
	return false
}

// guestHasOpen reports whether the guest or a service account holds a file.
func (m machine) guestHasOpen(file string) bool {
	pids, _ := m.processes().PIDs()
	return slices.ContainsFunc(pids, func(pid int) bool { return m.isGuest(pid) && m.hasOpen(pid, file) })
}

// userOf returns a process's effective user, or Anyone.
func (m machine) userOf(pid int) user.ID { return account.OfUID(ownerOf(string(m.process(pid)))) }

// isService reports whether a process is a service account's, or was started in
// its login: the kernel's login uid outlasts sudo.
func (m machine) isService(pid int) bool {
	if len(m.service) == 0 {
		return false
	}
	login := user.ID(proc.Value(m.process(pid).Path("loginuid")))
	return slices.Contains(m.service, m.userOf(pid)) || slices.Contains(m.service, login)
}
