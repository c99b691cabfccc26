package signals

import (
	"os"
	"syscall"
)

var kinds = map[os.Signal]Kind{
	syscall.SIGINT: Keyboard, syscall.SIGQUIT: Keyboard, syscall.SIGTERM: Terminate, syscall.SIGHUP: Terminate,
	syscall.SIGTSTP: Suspend, syscall.SIGUSR1: Other, syscall.SIGUSR2: Other,
}

// StopSelf does what Ctrl-Z would have done, had it not been caught.
func StopSelf() { _ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) }
