package workingset

import (
	"runtime"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// From ioprio_set(2). With an id of zero, the calls apply to the calling thread.
const (
	ioprioWhoProcess = 1
	ioprioIdle       = 3 << 13
)

// ioPriority puts one job's I/O behind the owner's, once the owner is back.
type ioPriority struct {
	ownerBack *atomic.Bool
	lowered   bool
	before    uintptr
}

// yield reports whether the owner is back, and if so makes this thread's I/O
// idle class. Not every I/O scheduler has classes, so the caller must also keep
// its queue short.
func (m *ioPriority) yield() bool {
	if !m.ownerBack.Load() {
		m.end()
		return false
	}
	if !m.lowered {
		runtime.LockOSThread()
		m.before, _, _ = unix.Syscall(unix.SYS_IOPRIO_GET, ioprioWhoProcess, 0, 0)
		_, _, _ = unix.Syscall(unix.SYS_IOPRIO_SET, ioprioWhoProcess, 0, ioprioIdle)
		m.lowered = true
	}
	return true
}

// end hands the thread back to the runtime as it was.
func (m *ioPriority) end() {
	if !m.lowered {
		return
	}
	if _, _, errno := unix.Syscall(unix.SYS_IOPRIO_SET, ioprioWhoProcess, 0, m.before); errno != 0 {
		// Older kernels report a default that they refuse to be given. Zero means it.
		_, _, _ = unix.Syscall(unix.SYS_IOPRIO_SET, ioprioWhoProcess, 0, 0)
	}
	runtime.UnlockOSThread()
	m.lowered = false
}
