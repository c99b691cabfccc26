package container

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"sublet/test/testenv"
)

// pretend starts a shell under a program's name and arguments, and returns it and its child.
func pretend(t *testing.T, name string, args ...string) []int {
	path := filepath.Join(t.TempDir(), name)
	if err := os.Symlink("/bin/sh", path); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(path, append([]string{"-c", "sleep 600; :"}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	pid := cmd.Process.Pid
	t.Cleanup(func() {
		_ = syscall.Kill(-pid, syscall.SIGKILL)
		_ = cmd.Wait()
	})
	testenv.Eventually(t, "a child", func() bool { return len(children(pid)) == 1 && nameOf(children(pid)[0]) == "sleep" })
	return append([]int{pid}, children(pid)...)
}

func TestPodmansHelpersAndTheOwnersContainersAreSpared(t *testing.T) {
	s, older := Open(t.TempDir()), t.TempDir()
	if _, err := s.Begin(Job{Env: []string{"DOCKER_HOST=ssh://far.example"}}); err != nil {
		t.Fatal(err)
	}
	defer s.End()
	newer := t.TempDir()
	if err := os.Chtimes(older, time.Time{}, time.Now().Add(-time.Hour)); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		command       []string
		parent, child bool
	}{
		{[]string{"conmon", "-b", newer + "/userdata"}, true, false},
		{[]string{"conmon", "-b", older + "/userdata"}, true, true},
		{[]string{"conmon", "-b", older + "/userdata", "-e"}, true, false},
		{[]string{"podman", "container", "cleanup"}, true, true},
		{[]string{"podman", "container", "run"}, false, false},
		{[]string{"aardvark-dns"}, true, false},
		{[]string{"dnsmasq"}, false, false},
		{[]string{"make"}, false, false},
	} {
		pids := pretend(t, c.command[0], c.command[1:]...)
		if spared := s.Spared(pids); spared[pids[0]] != c.parent || spared[pids[1]] != c.child {
			t.Errorf("%v: of %v, spared are %v", c.command, pids, spared)
		}
	}
}
