package terminal

import (
	"os"

	"golang.org/x/sys/unix"
)

type modes = unix.Termios

// swapModes sets a terminal's modes, if any are given, and returns those from before.
// It does nothing from the background, where that would stop the process.
func swapModes(file *os.File, next *modes) *modes {
	var before *modes
	// Unlike Fd, this leaves the descriptor's blocking mode alone.
	if conn, err := file.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) {
			if group, err := unix.IoctlGetUint32(int(fd), unix.TIOCGPGRP); err != nil || int(group) != unix.Getpgrp() {
				return
			}
			if before, err = unix.IoctlGetTermios(int(fd), unix.TCGETS); err != nil {
				before = nil
			} else if next != nil && *next != *before {
				_ = unix.IoctlSetTermios(int(fd), unix.TCSETS, next)
			}
		})
	}
	return before
}
