//go:build !linux

package imageload

import "os/exec"

// runAsGroup leaves the default, which kills the program alone.
func runAsGroup(cmd *exec.Cmd) error { return cmd.Run() }
