//go:build unix

// Package child sets up the process group, session and user of a command that has not
// started yet.
package child

import (
	"os/exec"
	"os/user"
	"strconv"
	"syscall"
)

func attributes(cmd *exec.Cmd) *syscall.SysProcAttr {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	return cmd.SysProcAttr
}

// NewGroup gives the command a process group, all of which is killed when the command's
// context ends. The command must come from exec.CommandContext.
func NewGroup(cmd *exec.Cmd) {
	attributes(cmd).Setpgid = true
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}

// Detach gives the command a session of its own, away from this process's terminal and
// from the signals to its process group.
func Detach(cmd *exec.Cmd) { attributes(cmd).Setsid = true }

// RunAs gives the command a user and a group. If the user has a local account, it also
// gets that account's other groups, and HOME is added to cmd.Env. It needs root.
func RunAs(cmd *exec.Cmd, uid, gid uint32) {
	rights := &syscall.Credential{Uid: uid, Gid: gid}
	attributes(cmd).Credential = rights
	account, err := user.LookupId(strconv.FormatUint(uint64(uid), 10))
	if err != nil {
		return
	}
	cmd.Env = append(cmd.Environ(), "HOME="+account.HomeDir)
	ids, _ := account.GroupIds()
	for _, id := range ids {
		if group, err := strconv.ParseUint(id, 10, 32); err == nil {
			rights.Groups = append(rights.Groups, uint32(group))
		}
	}
}
