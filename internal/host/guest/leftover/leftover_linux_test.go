package leftover

import (
	"os/exec"
	"syscall"
	"testing"
	"time"

	"sublet/internal/host/proc"
	"sublet/test/testenv"
)

// start runs a script in a group of its own, and returns a function that lists its processes.
func start(t *testing.T, script string) (pids func() []int) {
	t.Helper()
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir, cmd.SysProcAttr = t.TempDir(), &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	})
	return func() []int {
		all, _ := proc.List()
		return append(all.Children(cmd.Process.Pid).PIDs(), cmd.Process.Pid)
	}
}

func TestPatienceFollowsFromWhatIsWaitedFor(t *testing.T) {
	testenv.Need(t, "perl")
	const listen = `use IO::Socket::INET; $s = IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1");`
	const connect = `$c = IO::Socket::INET->new("127.0.0.1:" . $s->sockport);`
	for name, c := range map[string]struct {
		script       string
		inJobSession bool
		want         time.Duration
	}{
		"a sleep that nothing waits for": {script: `exec sleep 1000`, want: passive},
		"a reader of a pipe":             {script: `mkfifo f; cat f; echo`, want: passive},
		"a script between steps":         {script: `sleep 1000; echo`, want: scheduled},
		"a program between steps":        {script: `exec perl -e 'sleep 1000'`, want: scheduled},
		"an event loop":                  {script: `exec perl -e 'select undef, undef, undef, 1000'`, want: unknown},
		"a daemon":                       {script: `exec perl -e '` + listen + `$s->accept'`, want: daemon},
		"a server":                       {script: `exec perl -e '` + listen + `$s->accept'`, inJobSession: true, want: server},
		"a server with a peer":           {script: `exec perl -e '` + listen + connect + `<$c>'`, want: unknown},
	} {
		t.Run(name, func(t *testing.T) {
			pids, w := start(t, c.script), Watch{}
			if c.inJobSession {
				w.Session = pids()[0]
			}
			testenv.Eventually(t, "idleness after exactly "+c.want.String(), func() bool {
				w.pids = nil
				return !w.Idle(pids(), 0) && !w.Idle(pids(), c.want-1) && w.Idle(pids(), c.want)
			})
		})
	}
}

func TestWhatComputesIsNeverIdle(t *testing.T) {
	pids, w := start(t, `while :; do :; done`), Watch{}
	for day := range 10 {
		if w.Idle(pids(), time.Duration(day)*scheduled) {
			t.Fatalf("idle on day %d", day)
		}
	}
}
