package guest

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// ownBinary still works after the file has been replaced or deleted.
	ownBinary = "/proc/self/exe"

	// These names, as argument zero, tell the binary which part to play.
	keeperName   = "sublet-keeper"
	launcherName = "sublet-launcher"

	// gateFD is the pipe on which the launcher waits for the keeper's word.
	gateFD = 3

	// These are the statuses that a shell gives.
	statusCannotRun = 126
	statusNotFound  = 127
)

// launch starts the launcher. It becomes the command when a byte is written to
// the gate, and exits if the gate is closed without one.
//
// The guest gets a session of its own. So it has its own autogroup, a terminal
// sends it no signal, and its process group is orphaned from the start: the
// kernel hangs up a stopped group only at the moment when it becomes orphaned.
func launch(t terms, stdio []*os.File) (pid int, gate *os.File, err error) {
	waiting, gate, err := os.Pipe()
	if err != nil {
		return 0, nil, err
	}
	defer waiting.Close()
	pid, err = syscall.ForkExec(ownBinary, append([]string{launcherName, string(t.Path)}, t.command()...), &syscall.ProcAttr{
		Env:   os.Environ(),
		Files: []uintptr{stdio[0].Fd(), stdio[1].Fd(), stdio[2].Fd(), waiting.Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		_ = gate.Close()
		return 0, nil, fmt.Errorf("start the guest: %w", err)
	}
	return pid, gate, nil
}

// launcherMain returns only if it could not become the command.
func launcherMain(path string, command []string) int {
	// Priorities belong to a thread, and exec keeps those of the one that calls it.
	runtime.LockOSThread()
	gate := os.NewFile(gateFD, "gate")
	if n, _ := gate.Read(make([]byte, 1)); n == 0 {
		return statusCannotRun
	}
	_ = gate.Close()
	// This is the last defence, for when keeper and agent are killed together.
	_ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGSTOP), 0, 0, 0)
	for _, err := range []error{writeControl("/proc/self/oom_score_adj", "1000"), idleIO(), idleCPU(0)} {
		if err != nil {
			fmt.Fprintf(os.Stderr, "sublet: the guest is not at the lowest priority: %v\n", err)
		}
	}
	err := syscall.Exec(path, command, os.Environ())
	fmt.Fprintf(os.Stderr, "sublet: cannot run %s: %v\n", command[0], err)
	if errors.Is(err, unix.ENOENT) {
		return statusNotFound
	}
	return statusCannotRun
}
