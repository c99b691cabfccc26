package guest

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// lastSignal is SIGRTMAX.
const lastSignal = 64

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

// signalSet is a mask of signals, as /proc prints it.
type signalSet uint64

func parseSignalSet(hex []byte) signalSet {
	mask, _ := strconv.ParseUint(string(hex), 16, 64)
	return signalSet(mask)
}

func (s signalSet) has(sig syscall.Signal) bool { return sig > 0 && s&(1<<(sig-1)) != 0 }

// signalStatus is the status that a shell reports for a death by sig.
func signalStatus(sig syscall.Signal) int { return 128 + int(sig) }

func exitStatus(status unix.WaitStatus) int {
	if status.Signaled() {
		return signalStatus(status.Signal())
	}
	return status.ExitStatus()
}
