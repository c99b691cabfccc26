package guest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sublet/internal/host/guest/servers"
	"sublet/internal/host/keeper"
	"sublet/internal/host/proc"
	"sublet/test/testenv"
)

func TestRunPassesStreamsArgumentsAndStatus(t *testing.T) {
	r := newFixture(t, `cat; printf '%s|' "$0" "$1" "$(pwd -P)"; echo err >&2; exit 7`)
	r.spec.Command = append(r.spec.Command, "a b\xff", "")
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	t.Chdir(dir)
	in, feed, err := os.Pipe()
	must(t, err)
	defer in.Close()
	_, err = feed.WriteString("in|")
	must(t, errors.Join(err, feed.Close()))
	r.spec.Stdin = in
	g := r.open()
	if g.Running() || g.Adopted() || len(r.pids()) > 0 {
		t.Fatal("Open started the guest, or called it adopted")
	}
	must(t, g.Run(Memory{}))
	r.awaitExit(g, 7)
	if got, want := r.output(), "in|a b\xff||"+dir+"|err\n"; got != want {
		t.Errorf("output %q, want %q", got, want)
	}
	must(t, g.Close())
	awaitGone(t, keeperOf(g))
}

func TestRunLeaksNoVariable(t *testing.T) {
	r := newFixture(t, "")
	r.spec.Command = []string{"env", "-0"}
	g := r.open()
	must(t, g.Run(AllMemory()))
	r.awaitExit(g, 0)
	got := strings.Split(strings.TrimSuffix(r.output(), "\x00"), "\x00")
	_, rest, _ := strings.Cut(r.output(), "\x00TMUX_TMPDIR=")
	sockets, _, _ := strings.Cut(rest, "\x00")
	// A job is no part of the service that its agent may be.
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "INVOCATION_ID=") })
	if want := servers.Folder(sockets).Env(inherited); !slices.Equal(got, want) {
		t.Errorf("the guest has %d variables, which differ from the %d of sublet and the job's servers", len(got), len(want))
	}
}

func TestRunLeaksNoDescriptorAndKeeperHoldsNoStream(t *testing.T) {
	r := newFixture(t, `exec >/dev/null; echo ready >>"$DIR/out"; exec sleep 1000`)
	out, stream, err := os.Pipe()
	must(t, err)
	defer out.Close()
	agent := r.startAgent(stream, stream, stream, stream, stream)
	testenv.Eventually(t, "the guest to have only its three streams", func() bool {
		return slices.ContainsFunc(r.pids(), func(pid int) bool {
			fds, _ := os.ReadDir(proc.Of(pid).Path("fd"))
			return len(fds) == 3
		})
	})
	must(t, errors.Join(stream.Close(), agent.Process.Kill()))
	must(t, out.SetReadDeadline(time.Now().Add(testenv.Patience)))
	if _, err := io.ReadAll(out); err != nil {
		t.Errorf("something holds the dead agent's pipe: %v", err)
	}
	r.awaitFrozen()
}

func TestRunGivesLowestPriorityToTheGuestAlone(t *testing.T) {
	r := newFixture(t, `setsid sleep 1000 & echo ready; while :; do :; done`)
	g := r.start()
	// A freeze raises the guest for a moment, which must leave no trace.
	for range 2 {
		for _, pid := range r.pids() {
			if got := priorities(t, pid); got != [4]int{unix.SCHED_IDLE, 19, ioprioIdle, 1000} {
				t.Errorf("policy, nice, I/O class and OOM score of the guest: %v", got)
			}
			testenv.Eventually(t, "the guest's autogroup to be at nice 19", func() bool {
				text, _ := os.ReadFile(proc.Of(pid).Path("autogroup"))
				return len(text) == 0 || strings.HasSuffix(string(text), "nice 19\n")
			})
		}
		must(t, errors.Join(g.Reclaim(), g.Run(AllMemory())))
	}
	if got, want := priorities(t, keeperOf(g)), priorities(t, os.Getpid()); got != want {
		t.Errorf("the keeper has %v, and sublet %v", got, want)
	}
}

func priorities(t *testing.T, pid int) [4]int {
	t.Helper()
	attr, err := unix.SchedGetAttr(pid, 0)
	must(t, err)
	class, _, _ := unix.Syscall(unix.SYS_IOPRIO_GET, ioprioWhoProcess, uintptr(pid), 0)
	text, err := os.ReadFile(proc.Of(pid).Path("oom_score_adj"))
	must(t, err)
	score, err := strconv.Atoi(strings.TrimSpace(string(text)))
	must(t, err)
	return [4]int{int(attr.Policy), int(attr.Nice), int(class), score}
}

func TestRunEndsStragglers(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script string
		grace  time.Duration
	}{
		"by SIGTERM":      {`setsid sleep 1000 & sleep 1; exit 3`, time.Hour},
		"after the grace": {`trap '' TERM; setsid sleep 1000 & exit 3`, 50 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t, c.script)
			r.spec.Grace = c.grace
			g := r.open()
			must(t, g.Run(AllMemory()))
			r.awaitExit(g, 3)
		})
	}
}

func TestRunReportsAFileThatIsNoProgram(t *testing.T) {
	r := newFixture(t, "")
	r.spec.Command = []string{filepath.Join(t.TempDir(), "notes")}
	must(t, os.WriteFile(r.spec.Command[0], []byte("notes\x00"), 0o700))
	g := r.open()
	must(t, g.Run(AllMemory()))
	r.awaitExit(g, 126)
	r.awaitOutput("notes: exec format error")
}

func TestRunOwnsGuestAndKeeperOnly(t *testing.T) {
	r := newFixture(t, `(setsid sleep 1000 &); echo ready; exec sleep 1000`)
	g := r.start()
	for _, pid := range append(r.pids(), keeperOf(g)) {
		if !g.Owns(pid) {
			t.Errorf("process %d is not owned", pid)
		}
	}
	for _, pid := range []int{os.Getpid(), 1, 0, -1, 1 << 30} {
		if g.Owns(pid) {
			t.Errorf("process %d is owned", pid)
		}
	}
}

func TestOpenTellsWhyACommandCannotRun(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/plain", nil, 0o600))
	for command, want := range map[string]error{
		"no-such-command-here": exec.ErrNotFound,
		"":                     exec.ErrNotFound,
		dir + "/missing":       exec.ErrNotFound,
		dir + "/plain":         fs.ErrPermission,
		dir:                    fs.ErrPermission,
	} {
		if _, err := Open(Spec{StateDir: dir, Command: []string{command}}); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", command, err, want)
		}
	}
	if _, err := Adopt(dir); !errors.Is(err, ErrNone) {
		t.Errorf("a keeper was left: %v", err)
	}
}

func TestOpenTakesALongPathAndRefusesASecondAgent(t *testing.T) {
	r := newFixture(t, `echo ready; exec sleep 1000`)
	r.spec.StateDir += strings.Repeat("/a-long-name", 20)
	g := r.start()
	if _, err := Open(r.spec); !errors.Is(err, keeper.ErrBusy) {
		t.Errorf("a second Open: %v", err)
	}
	must(t, g.Reclaim())
	r.awaitFrozen()
}

func TestOpenSaysHowToResumeOrEndAnotherCommand(t *testing.T) {
	r := newFixture(t, `echo ready; exec sleep 1000`)
	g := r.start()
	must(t, g.Close())
	r.awaitFrozen()
	other := Spec{StateDir: r.spec.StateDir, Command: []string{"true"}}
	_, err := Open(other)
	if !errors.Is(err, ErrOtherCommand) || !strings.Contains(err.Error(), `sh -c 'echo ready; exec sleep 1000'`) ||
		!strings.Contains(err.Error(), "`kill "+strconv.Itoa(keeperOf(g))+"`") {
		t.Fatalf("got %v", err)
	}
	r.awaitFrozen()
	must(t, syscall.Kill(keeperOf(g), syscall.SIGTERM))
	awaitGone(t, keeperOf(g))
	if pids := r.pids(); len(pids) > 0 {
		t.Errorf("%v outlived the keeper", pids)
	}
	r.spec = other
	if r.open().Adopted() {
		t.Error("the ended guest was adopted")
	}
}

func TestStopThawsSoThatTheSignalIsHandled(t *testing.T) {
	r := newFixture(t, `trap 'echo saved; exit 5' INT; sleep 1000 & echo ready; wait`)
	g := r.start()
	must(t, g.Reclaim())
	g.Stop(syscall.SIGINT)
	r.awaitExit(g, 5)
	r.awaitOutput("saved")
}

func TestStopKills(t *testing.T) {
	for name, grace := range map[string]time.Duration{"after the grace": 50 * time.Millisecond, "at a second call": time.Hour} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t, `trap '' INT TERM; setsid sleep 1000 & echo ready; wait`)
			r.spec.Grace = grace
			g := r.start()
			g.Stop(syscall.SIGINT)
			if grace == time.Hour {
				r.awaitThawed()
				g.Stop(syscall.SIGINT)
			}
			r.awaitExit(g, 137)
		})
	}
}

func TestStopBeforeTheStart(t *testing.T) {
	r := newFixture(t, `echo started`)
	g := r.open()
	g.Stop(syscall.SIGINT)
	must(t, g.Run(AllMemory()))
	r.awaitExit(g, 130)
	if r.output() != "" {
		t.Error("the guest ran")
	}
}

const checkpointer = `trap 'echo saving; while [ ! -e "$DIR/go" ]; do sleep 0.01; done; echo saved; exit 0' USR2
echo ready; while :; do sleep 0.01; done 2>/dev/null`

func TestTerminateRestartsAtTheNextRun(t *testing.T) {
	r := newFixture(t, checkpointer)
	r.spec.OnReclaim, r.spec.Signal = Terminate, syscall.SIGUSR2
	g := r.start()
	must(t, g.Reclaim())
	r.awaitOutput("saving")
	// This run comes within the grace period, and must wait for its end.
	must(t, g.Run(AllMemory()))
	must(t, os.WriteFile(filepath.Dir(r.spec.StateDir)+"/go", nil, 0o600))
	r.awaitOutput("saved\nready")
	must(t, g.Reclaim())
	_, err := g.Release(t.Context())
	must(t, err)
	if g.Running() || len(r.pids()) > 0 || len(g.Events()) > 0 {
		t.Fatalf("running %v, processes %v, %d events", g.Running(), r.pids(), len(g.Events()))
	}
	must(t, g.Run(AllMemory()))
	testenv.Eventually(t, "a third start", func() bool { return strings.Count(r.output(), "ready") == 3 })
}

func TestTerminateKillsAfterTheGrace(t *testing.T) {
	r := newFixture(t, `trap '' TERM; setsid sleep 1000 & echo ready; wait`)
	r.spec.OnReclaim, r.spec.Grace = Terminate, 200*time.Millisecond
	g := r.start()
	must(t, g.Reclaim())
	_, err := g.Release(t.Context())
	must(t, err)
	if len(r.pids()) > 0 || len(g.Events()) > 0 {
		t.Fatalf("processes %v, %d events", r.pids(), len(g.Events()))
	}
	must(t, g.Close())
	awaitGone(t, keeperOf(g))
}
