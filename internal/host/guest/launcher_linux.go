package guest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"sublet/internal/host/guest/output"
	"sublet/internal/host/guest/servers"
	"sublet/internal/host/self"
)

const (
	// launcherName is the role that lowers its own priority and becomes the job's command.
	launcherName = "sublet-launcher"
	// gateFD is the pipe on which the launcher waits for the keeper's word.
	gateFD = 3
	// statusNotFound is the status that a shell gives for a command that does not exist.
	statusNotFound = 127
)

func systemRoles() []self.Role {
	return []self.Role{{Name: launcherName, Main: launcherMain}, output.Role(leaveUnit)}
}

// launchOrder is what the launcher does to itself before it becomes the command.
type launchOrder struct {
	// Dir is empty if the launcher is to stay where it is.
	Dir     []byte         `json:"dir"`
	Limits  *Limits        `json:"limits"`
	Mark    uint64         `json:"mark"`
	Sockets servers.Folder `json:"sockets"`
	// Refusal, if not empty, is told in place of running the command.
	Refusal string `json:"refusal"`
}

// launch starts the launcher. It becomes the command when a launchOrder is written to
// the gate, and exits if the gate is closed without one. It is the job's user from its
// first instruction, so root neither follows the job's paths nor has its environment.
//
// The guest gets a session of its own. So it has its own autogroup, a terminal
// sends it no signal, and its process group is orphaned from the start: the
// kernel hangs up a stopped group only at the moment when it becomes orphaned.
func launch(s settings, env []string, rights *syscall.Credential, stdio []*os.File) (pid int, gate *os.File, err error) {
	waiting, gate, err := os.Pipe()
	if err != nil {
		return 0, nil, err
	}
	defer waiting.Close()
	attr := syscall.ProcAttr{
		Env:   env,
		Files: []uintptr{stdio[0].Fd(), stdio[1].Fd(), stdio[2].Fd(), waiting.Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true, Credential: rights},
	}
	// The keeper reaps all its children itself, so package exec must not know of this one.
	launcher := self.Command(launcherName, string(s.Path))
	pid, err = syscall.ForkExec(launcher.Path, append(launcher.Args, convert[string](s.Command)...), &attr)
	if err != nil {
		_ = gate.Close()
		return 0, nil, fmt.Errorf("start the guest: %w", err)
	}
	return pid, gate, nil
}

// launcherMain returns only if it could not become the command.
func launcherMain(args []string) int {
	path, command := args[0], args[1:]
	// Priorities belong to a thread, and exec keeps those of the one that calls it.
	runtime.LockOSThread()
	gate := os.NewFile(gateFD, "gate")
	var order launchOrder
	if json.NewDecoder(gate).Decode(&order) != nil {
		return statusCannotRun
	}
	_ = gate.Close()
	if order.Refusal != "" {
		fmt.Fprintf(os.Stderr, "sublet: %s\n", order.Refusal)
		return statusCannotRun
	}
	setMark(order.Mark)
	// This is the last defence, for when keeper and agent are killed together.
	_ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGSTOP), 0, 0, 0)
	for _, err := range []error{writeControl("/proc/self/oom_score_adj", "1000"), idleIO(), idleCPU(0)} {
		if err != nil {
			fmt.Fprintf(os.Stderr, "sublet: the guest is not at the lowest priority: %v\n", err)
		}
	}
	if len(order.Dir) > 0 {
		if err := unix.Chdir(string(order.Dir)); err != nil {
			fmt.Fprintf(os.Stderr, "sublet: cannot enter the folder %s: %v\n", order.Dir, err)
			return statusCannotRun
		}
	}
	var err error
	if path == "" {
		path, err = Spec{Command: command}.findCommand()
	}
	if err == nil {
		env := order.Sockets.Env(os.Environ())
		order.Limits.apply()
		err = execute(path, command, env)
	}
	fmt.Fprintf(os.Stderr, "sublet: cannot run %s: %v\n", command[0], err)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, exec.ErrNotFound) {
		return statusNotFound
	}
	return statusCannotRun
}

// execute becomes a program, or returns why it could not. As a shell does, it gives sh a
// text file that names no interpreter.
func execute(path string, command, env []string) error {
	err := syscall.Exec(path, command, env)
	if !errors.Is(err, unix.ENOEXEC) && !errors.Is(err, unix.ENOENT) {
		return err
	}
	line, isText := firstLine(path)
	if isText && errors.Is(err, unix.ENOEXEC) {
		return syscall.Exec("/bin/sh", slices.Concat([]string{"sh", "--", path}, command[1:]), env)
	}
	rest, named := strings.CutPrefix(line, "#!")
	words := strings.FieldsFunc(rest, func(r rune) bool { return r == ' ' || r == '\t' })
	switch {
	case !named || len(words) == 0:
		return err
	case strings.HasSuffix(words[0], "\r"):
		return fmt.Errorf("it has Windows line endings (CRLF), which dos2unix removes; its interpreter is read as %q: %w", words[0], err)
	}
	return fmt.Errorf("its first line names the interpreter %q: %w", words[0], err)
}

// firstLine returns that of a file, and whether it is a whole line of text.
func firstLine(path string) (line string, isText bool) {
	const longest = 4096
	file, err := os.Open(path)
	if err != nil {
		return "", false
	}
	defer file.Close()
	head := make([]byte, longest)
	n, _ := file.Read(head)
	first, _, _ := bytes.Cut(head[:n], []byte("\n"))
	return string(first), !bytes.Contains(first, []byte{0})
}
