//go:build unix

package proc

import (
	"errors"
	"syscall"
)

// Signal sends sig to a process. That the process is gone is no error. Signal 0 only
// asks whether this user may send one.
func Signal(pid int, sig syscall.Signal) error {
	if err := syscall.Kill(pid, sig); !errors.Is(err, syscall.ESRCH) {
		return err
	}
	return nil
}

// Terminate asks a process to exit, and continues it in case it is stopped.
func Terminate(pid int) error {
	return errors.Join(Signal(pid, syscall.SIGTERM), Signal(pid, syscall.SIGCONT))
}
