//go:build linux

// Package harm checks that freezing harms neither the job nor the owner, with the built
// program, real programs as jobs, and an ordinary user.
package harm

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sublet/test/desk"
	"sublet/test/testenv"
)

func TestMain(m *testing.M) { desk.MainIsolated(m) }

// nobody is the owner.
const nobody = 65534

type owner struct{ *desk.Desk }

func newOwner(t *testing.T, programs ...string) owner {
	desk.NeedIsolation(t)
	testenv.Need(t, programs...)
	o := owner{desk.New(t)}
	o.User = &syscall.Credential{Uid: nobody, Gid: nobody}
	o.Env = append(o.Env, "SHELL=/bin/sh", "TMUX_TMPDIR="+o.Dir, "SCREENDIR="+o.Dir+"/screen")
	o.Must(os.Chmod(filepath.Dir(desk.Binary), 0o755), os.Chown(o.Dir, nobody, nobody), os.Chown(o.Keep, nobody, nobody))
	// The job's shell says that it has got somewhere, and waits for the test's word.
	o.Must(os.WriteFile(o.Dir+"/at", []byte(`#!/bin/sh
touch "$DESK/at-$1"
until test -e "$DESK/past-$1"; do sleep 0.05; done
`), 0o755))
	return o
}

// run starts a script as a job.
func (o owner) run(script string, flags ...string) *desk.Process {
	return o.Start(desk.Run([]string{"sh", "-c", `echo $$ >> "$DESK/pids"; ` + script}, flags...)...)
}

// do runs a script of the owner's, which must succeed, and returns what it printed.
func (o owner) do(script string) string {
	o.Helper()
	cmd := o.Command("timeout", "-s", "KILL", "20", "sh", "-ec", script)
	// A frozen server may have been handed the streams.
	cmd.WaitDelay = time.Second
	output, err := cmd.CombinedOutput()
	if err != nil {
		o.Fatalf("the owner's %q failed: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (o owner) reach(place string) {
	o.Helper()
	testenv.Eventually(o, "the job to reach "+place, func() bool { return unix.Access(o.Dir+"/at-"+place, 0) == nil })
}

func (o owner) pass(place string) { o.Must(os.WriteFile(o.Dir+"/past-"+place, nil, 0o644)) }

func (o owner) frozen() bool {
	pids := o.GuestPIDs()
	return len(pids) > 0 && !slices.ContainsFunc(pids, func(pid int) bool { return !desk.Frozen(pid) })
}

// awaitFrozen waits for a freeze that lasts, and is not only a look at the job's locks.
func (o owner) awaitFrozen() {
	o.Helper()
	looks := 0
	testenv.Eventually(o, "the job to stay frozen", func() bool {
		looks++
		if !o.frozen() {
			looks = 0
		}
		return looks > 100
	})
}

// finish lends the machine until the job has succeeded.
func (o owner) finish(job *desk.Process) {
	o.Helper()
	o.Leave()
	if status := job.ExitStatus(); status != 0 {
		o.Errorf("the job ended with status %d", status)
	}
}

// mount makes a small file system in the tests' own mount namespace.
func (o owner) mount(size string) string {
	dir := o.Dir + "/small"
	o.Must(os.Mkdir(dir, 0o755), unix.Mount("tmpfs", dir, "tmpfs", 0, "size="+size))
	o.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) })
	return dir
}
