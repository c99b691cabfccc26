package proc

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

func TestAChildsDescendantsAndOrphansWereStartedByItsParent(t *testing.T) {
	cmd := exec.Command("sh", "-c", "(sleep 600 & echo $!); sleep 600 & echo $!; wait")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	said, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	}()
	var orphan, child int
	if _, err := fmt.Fscan(said, &orphan, &child); err != nil {
		t.Fatal(err)
	}
	for pid, want := range map[int]bool{cmd.Process.Pid: true, child: true, orphan: true, os.Getppid(): false} {
		if StartedBy(pid, os.Getpid()) != want {
			t.Errorf("process %d, beside the child %d and the orphan %d: want %v", pid, child, orphan, want)
		}
	}
}
