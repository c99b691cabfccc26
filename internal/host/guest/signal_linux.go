package guest

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// ParseSignal reads the signal that asks a guest to end: TERM, SIGTERM, term
// or 15. It refuses those that only stop or continue a process.
func ParseSignal(name string) (syscall.Signal, error) {
	sig := unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(name), "SIG"))
	if n, err := strconv.Atoi(name); err == nil && n > 0 && n <= lastSignal {
		sig = syscall.Signal(n)
	}
	switch sig {
	case 0:
		return 0, fmt.Errorf("%q is not a signal; give a name such as TERM or USR1, or a number", name)
	case unix.SIGSTOP, unix.SIGCONT:
		return 0, fmt.Errorf("%s cannot end a guest; give a signal such as TERM or USR1", unix.SignalName(sig))
	}
	return sig, nil
}

// continues reports whether sig would thaw a process.
func continues(sig syscall.Signal) bool { return sig == unix.SIGCONT }

func exitStatus(status unix.WaitStatus) int {
	if status.Signaled() {
		return signalStatus(status.Signal())
	}
	return status.ExitStatus()
}
