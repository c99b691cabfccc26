//go:build !unix

package proc

import "syscall"

// Signal fails on this system.
func Signal(int, syscall.Signal) error { return errLinuxOnly }

// Terminate fails on this system.
func Terminate(int) error { return errLinuxOnly }
