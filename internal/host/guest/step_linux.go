package guest

import (
	"golang.org/x/sys/unix"

	"sublet/internal/host/proc"
)

// syscallStop is the signal of a stop at a system call, under PTRACE_O_TRACESYSGOOD.
const syscallStop = unix.SIGTRAP | 0x80

// stepping is the state of a tracer that lets its threads run from one system call to
// the next. A lock is taken and let go by system calls, so no gap between two is missed.
type stepping struct {
	// goOn is asked at each stop. It is nil unless the tracer is stepping.
	goOn func(dataOnly bool) bool
	// parked has the threads for which it said no.
	parked []int
}

// step has the living threads of a tree run on only while goOn says so, and continues
// those that it has stopped before. It lasts until endStepping or release.
func (t *tracer) step(tree *Tree, goOn func(dataOnly bool) bool) {
	for _, tid := range t.parked {
		t.advance(tid, 0)
	}
	t.stepping = stepping{goOn: goOn}
	for _, p := range tree.members {
		for _, thread := range p.Awake() {
			t.hold(thread)
		}
	}
}

// stepped is for each stop of a thread while the tracer is stepping.
func (t *tracer) stepped(tid int, status unix.WaitStatus) {
	switch sig, event := unix.Signal(status>>8&0xff), status>>16; {
	case sig == syscallStop && !t.goOn(movesData(tid)):
		t.parked = append(t.parked, tid)
	case sig == syscallStop || event != 0 && sig == unix.SIGTRAP:
		t.advance(tid, 0)
	case event == 0:
		t.advance(tid, sig)
	default:
		// The job has stopped the process itself, and it stays so until SIGCONT.
		t.held[tid].by.do(func() error {
			_, _, _ = unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_LISTEN, uintptr(tid), 0, 0, 0, 0)
			return nil
		})
	}
}

// movesData reports whether a stopped thread is in a call that only reads or writes; see
// proc_pid_syscall(5).
func movesData(tid int) bool {
	call := proc.Of(tid).Read("syscall")
	switch proc.Number(call) {
	case unix.SYS_READ, unix.SYS_WRITE, unix.SYS_PREAD64, unix.SYS_PWRITE64, unix.SYS_LSEEK:
		return call != ""
	}
	return false
}

// advance lets a stopped thread take a signal, unless that is 0, and run to its next stop.
func (t *tracer) advance(tid int, sig unix.Signal) {
	if thread, held := t.held[tid]; held {
		thread.by.do(func() error {
			_ = unix.PtraceSetOptions(tid, unix.PTRACE_O_TRACESYSGOOD)
			return unix.PtraceSyscall(tid, int(sig))
		})
	}
}

// endStepping leaves the threads held, as a freeze expects them.
func (t *tracer) endStepping() {
	if t.goOn == nil {
		return
	}
	t.stepping = stepping{}
	for tid, thread := range t.held {
		thread.by.do(func() error { return unix.PtraceInterrupt(tid) })
	}
}
