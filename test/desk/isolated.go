//go:build linux

package desk

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// MainIsolated is Main in namespaces of the tests' own, so that the default sensors
// meet none of the real machine's processes, terminals or sessions.
func MainIsolated(m *testing.M) {
	switch {
	case os.Getenv("SUBLET_VM") != "":
		Main(m)
	case os.Getpid() == 1:
		if err := errors.Join(unix.Mount("proc", "/proc", "proc", 0, ""), unix.Mount("tmpfs", "/run", "tmpfs", 0, "mode=755"),
			unix.Mount("devpts", "/dev/pts", "devpts", 0, "newinstance,ptmxmode=666")); err != nil {
			panic(err)
		}
		Main(m)
	default:
		inside := exec.Command("/proc/self/exe", os.Args[1:]...)
		inside.Stdout, inside.Stderr = os.Stdout, os.Stderr
		inside.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID, Unshareflags: unix.CLONE_NEWNS, Pdeathsig: unix.SIGKILL}
		runtime.LockOSThread()
		if inside.Start() != nil {
			m.Run() // Each test skips, with the reason.
		} else if inside.Wait() != nil {
			os.Exit(1)
		}
	}
}

// NeedIsolation skips a test for which MainIsolated could make no namespaces.
func NeedIsolation(tb testing.TB) {
	if os.Getpid() != 1 && os.Getenv("SUBLET_VM") == "" {
		tb.Skip("acting as other users needs root, with the right to make namespaces")
	}
}
