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
func pretend(t *testing.T, child, name string, args ...string) []int {
	path := filepath.Join(t.TempDir(), name)
	if err := os.Symlink("/bin/sh", path); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(path, append([]string{"-c", child + " 600; :"}, args...)...)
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
	const plain, contained = "sleep", "unshare --map-root-user --mount sleep"
	if out, err := exec.Command("sh", "-c", contained+" 0").CombinedOutput(); err != nil {
		testenv.Missing(t, "this user can make no mount namespace: %s", out)
	}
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
		starts        string
		parent, child bool
	}{
		{[]string{"conmon", "-b", newer + "/userdata"}, contained, true, false},
		{[]string{"conmon", "-b", older + "/userdata"}, contained, true, true},
		{[]string{"conmon", "-b", older + "/userdata", "-e"}, contained, true, false},
		{[]string{"conmon", "-b", newer + "/userdata"}, plain, true, true},
		{[]string{"podman", "container", "cleanup"}, plain, true, true},
		{[]string{"podman", "container", "run"}, plain, false, false},
		{[]string{"aardvark-dns"}, plain, true, false},
		{[]string{"dnsmasq"}, plain, false, false},
		{[]string{"make"}, plain, false, false},
	} {
		pids := pretend(t, c.starts, c.command[0], c.command[1:]...)
		if spared := s.Spared(pids); spared[pids[0]] != c.parent || spared[pids[1]] != c.child {
			t.Errorf("%v: of %v, spared are %v", c.command, pids, spared)
		}
	}
}
