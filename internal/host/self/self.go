// Package self is the one way in which the program starts itself.
//
// A process that sublet needs for its own purposes, such as a keeper, plays a role.
// The role's name is its argument zero, so it shows in ps and is no command that a
// user could type.
package self

import (
	"os"
	"os/exec"
	"runtime"
)

// Role is a part that the program can play. The name begins with "sublet-".
type Role struct {
	Name string
	// Main is given the arguments after the name, and returns the exit status.
	Main func(args []string) int
}

// Play runs the role that this process was started for, and exits. It returns only
// if that is none of these. It must come before anything else in main or TestMain.
func Play(roles ...Role) {
	for _, role := range roles {
		if len(os.Args) > 0 && os.Args[0] == role.Name {
			os.Exit(role.Main(os.Args[1:]))
		}
	}
}

// Command returns a command that starts this program under a name: that of a role,
// or "sublet" for the arguments of an ordinary command. On Linux it works even after
// the program's file has been replaced or deleted.
func Command(name string, args ...string) *exec.Cmd {
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: append([]string{name}, args...)}
	if runtime.GOOS != "linux" {
		cmd.Path, cmd.Err = os.Executable()
	}
	return cmd
}
