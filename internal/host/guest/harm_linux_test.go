package guest

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"sublet/internal/host/proc"
	"sublet/test/testenv"
)

// stepwise goes wrong if its shell sees the first step stop.
const stepwise = `exec bash -c 'set -m; sh -c "echo ready; until [ -e \"\$DIR/go\" ]; do :; done; echo first"; echo "second $?"'`

func (r *fixture) touch(name string) {
	r.Helper()
	must(r, os.WriteFile(filepath.Join(filepath.Dir(r.spec.Stderr.Name()), name), nil, 0o644))
}

func (r *fixture) expectOutput(want string) {
	r.Helper()
	if got := r.output(); got != want {
		r.Errorf("output %q, want %q", got, want)
	}
}

func TestFreezeIsHiddenFromAShellWithJobControl(t *testing.T) {
	testenv.Need(t, "bash")
	r := newFixture(t, stepwise)
	g := r.start()
	for range 20 {
		must(t, errors.Join(g.Reclaim(), g.Run(AllMemory())))
	}
	r.touch("go")
	r.awaitExit(g, 0)
	r.expectOutput("ready\nfirst\nsecond 0\n")
}

func TestTreeFreezeIsHiddenFromAShellWithJobControl(t *testing.T) {
	testenv.Need(t, "bash")
	r := newFixture(t, stepwise)
	job := startDirectly(r)
	// This makes the shell slower to stop than its step.
	must(t, idleCPU(job.Process.Pid))
	tree, err := NewTree(job.Process.Pid)
	must(t, err)
	defer tree.Close()
	for range 20 {
		must(t, tree.Freeze())
		r.awaitFrozen()
		must(t, tree.Thaw())
	}
	r.touch("go")
	must(t, job.Wait())
	r.expectOutput("ready\nfirst\nsecond 0\n")
}

func TestFreezeLosesNoSignal(t *testing.T) {
	r := newFixture(t, `exec "$SELF" --play signals`)
	g := r.start()
	for range 50 {
		must(t, errors.Join(g.Reclaim(), g.Run(AllMemory())))
	}
	must(t, g.Signal(syscall.SIGUSR2))
	r.awaitExit(g, 0)
}

func TestRealTracersJobIsFrozenToo(t *testing.T) {
	testenv.Need(t, "strace")
	r := newFixture(t, `exec strace -f -o /dev/null sh -c 'echo ready; until [ -e "$DIR/go" ]; do echo; done; exit 6'`)
	g := r.start()
	for range 3 {
		must(t, g.Reclaim())
		r.staysQuiet()
		must(t, g.Run(AllMemory()))
	}
	r.touch("go")
	r.awaitExit(g, 6)
}

func TestRunWaitsForWhatIsLeftWorking(t *testing.T) {
	t.Parallel()
	for name, work := range map[string]string{
		"busy":      `nohup sh -c 'until [ -e "$DIR/go" ]; do :; done; echo done'`,
		"sleeps":    `nohup sh -c 'sleep 6; echo done'`,
		"detached":  `setsid sh -c 'sleep 6; echo done'`,
		"own timer": `"$SELF" --play timer 6s`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newFixture(t, work+` & echo ready; exit 3`)
			g := r.start()
			must(t, errors.Join(g.Reclaim(), g.Run(AllMemory())))
			time.Sleep(5 * time.Second)
			r.touch("go")
			r.awaitExit(g, 3)
			r.expectOutput("ready\ndone\n")
		})
	}
}

func TestRealDaemonsThatAreLeftIdleDoNotKeepTheJob(t *testing.T) {
	t.Parallel()
	for program, script := range map[string]string{
		"ssh-agent": `ssh-agent -a "$DIR/s"`,
		"tmux":      `SHELL=/bin/sh tmux -f /dev/null new-session -d`,
		"tail":      `tail -f /dev/null &`,
		"cat":       `mkfifo "$DIR/f"; cat "$DIR/f" &`,
		"setsid":    `setsid "$SELF" --play server &`,
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			testenv.Need(t, program)
			r := newFixture(t, script)
			g := r.open()
			must(t, g.Run(AllMemory()))
			if e := r.await(g, Exited); e.Status != 0 || e.Ran < 3*time.Second || len(r.pids()) > 0 {
				t.Errorf("got %+v, with %v left; output: %q", e, r.pids(), r.output())
			}
		})
	}
}

func TestFreezeWaitsForALockAndHoldsUpNobody(t *testing.T) {
	testenv.Need(t, "flock")
	r := newFixture(t, `flock "$DIR/lock" sh -c 'echo ready; until [ -e "$DIR/go" ]; do sleep 0.01; done'; exec sleep 1000`)
	g := r.start()
	must(t, g.Reclaim())
	if _, err := g.Release(t.Context()); errors.Is(err, errThawed) || g.Running() || !g.Job("").current().Unlocking {
		t.Errorf("after Reclaim and Release: %+v", g.Job("").current())
	}
	r.touch("go")
	testenv.Eventually(t, "the job to let go", func() bool { return !g.Job("").current().Unlocking })
	r.awaitFrozen()
	must(t, exec.Command("flock", "-n", filepath.Dir(r.spec.StateDir)+"/lock", "true").Run())
}

func TestLimitCanBeRaisedWhileFrozenOrRunning(t *testing.T) {
	if kernelSwapsGuests() {
		t.Skip("here the kernel holds a guest to its limit by swapping")
	}
	r := newFixture(t, `"$SELF" --play hog 64 & until [ -e "$DIR/go" ]; do sleep 0.01; done
		"$SELF" --play hog 128 & until [ -e "$DIR/end" ]; do sleep 0.01; done; kill -USR1 $!; wait $!`)
	g := r.open()
	j := g.Job("")
	must(t, j.Run(MemoryOf(32<<20)))
	r.await(g, OverMemory)
	must(t, j.Run(MemoryOf(128<<20)))
	r.awaitOutput("full")
	must(t, j.Run(MemoryOf(512<<20)))
	r.touch("go")
	r.awaitOutput("full\nfull")
	r.touch("end")
	g.Stop(syscall.SIGUSR1)
	r.await(g, Exited)
	r.expectOutput("full\nfull\n")
}

// counter is hard to find again: it has a child in a session of its own, whose parent is gone.
const counter = `(setsid sh -c 'until [ -e "$DIR/go" ]; do echo; sleep 0.01; done' &)
echo ready; until [ -e "$DIR/go" ]; do sleep 0.01; done; exit 7`

// finishes checks that a job which was found again is frozen and thawed, and ends once.
func (r *fixture) finishes(g *Guest) {
	r.Helper()
	for range 2 {
		printed := len(r.output())
		must(r, g.Run(AllMemory()))
		testenv.Eventually(r, "the job to go on", func() bool { return len(r.output()) > printed+2 })
		must(r, g.Reclaim())
		r.staysQuiet()
	}
	for _, pid := range r.pids() {
		if !g.Owns(pid) || g.Owns(os.Getpid()) {
			r.Errorf("process %d is not taken for the job's, or the agent is", pid)
		}
	}
	r.touch("go")
	must(r, g.Run(AllMemory()))
	e := r.await(g, Exited)
	// Before Linux 6.15, the status takes the right to trace what is not one's descendant.
	mayTrace := os.Geteuid() == 0 || proc.Number(proc.Value("/proc/sys/kernel/yama/ptrace_scope")) == 0
	if lost := e.Status == statusUnknown && !pidfdHasStatus() && !mayTrace; e.Status != 7 && !lost || e.Interrupted {
		r.Errorf("got %+v", e)
	}
	if starts := strings.Count(r.output(), "ready"); starts != 1 || len(r.pids()) > 0 {
		r.Errorf("it started %d times, and left %v", starts, r.pids())
	}
}

func TestKeeperThatIsKilledIsReplaced(t *testing.T) {
	for _, frozen := range []bool{false, true} {
		t.Run("frozen "+strconv.FormatBool(frozen), func(t *testing.T) {
			r := newFixture(t, counter)
			g := r.start()
			for range 2 {
				if frozen {
					must(t, g.Reclaim())
				}
				old := keeperOf(g)
				must(t, syscall.Kill(old, syscall.SIGKILL))
				testenv.Eventually(t, "a new keeper", func() bool { return keeperOf(g) != old })
				if frozen {
					r.staysQuiet()
				} else {
					testenv.Eventually(t, "the job to be thawed unasked", g.Running)
				}
			}
			r.finishes(g)
		})
	}
}

func TestKeeperAndAgentKilledLeaveTheJobToTheNext(t *testing.T) {
	for _, frozen := range []bool{false, true} {
		t.Run("frozen "+strconv.FormatBool(frozen), func(t *testing.T) {
			r := newFixture(t, counter)
			agent := r.startAgent(r.spec.Stdout)
			all, err := proc.List()
			must(t, err)
			keeper := all.Children(agent.Process.Pid)[0].PID
			if frozen {
				must(t, agent.Process.Signal(syscall.SIGUSR1))
				r.awaitFrozen()
			}
			must(t, errors.Join(agent.Process.Signal(syscall.SIGSTOP), syscall.Kill(keeper, syscall.SIGKILL), agent.Process.Kill()))
			awaitGone(t, keeper)
			if frozen {
				r.staysQuiet()
			}
			g := r.open()
			if !g.Adopted() || g.Running() {
				t.Errorf("adopted %v, running %v", g.Adopted(), g.Running())
			}
			r.staysQuiet()
			r.finishes(g)
		})
	}
}

func TestAnOlderKernelKeepsTheStatusToo(t *testing.T) {
	testenv.Need(t, "setarch")
	if os.Geteuid() != 0 {
		t.Skip("the tests are run again as root")
	}
	rerun(t, 0, "^TestKeeper(ThatIsKilled|AndAgentKilled)", "setarch", "--uname-2.6")
}
