package guest

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"sublet/internal/host/proc"
	"sublet/test/testenv"
)

// fixture is one guest under test. It finds the guest's processes by a variable in
// their environment, and so owes nothing to the code that freezes them.
type fixture struct {
	testing.TB
	spec Spec
	mark string
	// binary and user are what startAgent runs, and as whom.
	binary string
	user   *syscall.Credential
}

// newFixture makes a guest of a shell script, in which $SELF is the test binary
// and $DIR a scratch folder.
func newFixture(tb testing.TB, script string) *fixture {
	tb.Helper()
	dir := tb.TempDir()
	out, err := os.OpenFile(filepath.Join(dir, "out"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	must(tb, err)
	r := &fixture{TB: tb, mark: "DIR=" + dir, binary: thisProgram(tb)}
	r.spec = Spec{
		StateDir: filepath.Join(dir, "state"),
		Command:  []string{"env", r.mark, "SELF=" + thisProgram(tb), "sh", "-c", script},
		Grace:    time.Hour,
		Stdout:   out,
		Stderr:   out,
	}
	tb.Cleanup(func() {
		testenv.Eventually(tb, "the guest to be cleared away", func() bool {
			pids := r.pids()
			for _, pid := range pids {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
			return len(pids) == 0
		})
		_ = out.Close()
	})
	return r
}

func thisProgram(tb testing.TB) string {
	tb.Helper()
	path, err := os.Executable()
	must(tb, err)
	return path
}

func (r *fixture) open() *Guest {
	r.Helper()
	return r.hold(Open(r.spec))
}

// reopen is the next agent, which brings no job of its own.
func (r *fixture) reopen() *Guest {
	r.Helper()
	return r.hold(New(r.spec.StateDir))
}

// hold beats for a guest until the test ends.
func (r *fixture) hold(g *Guest, err error) *Guest {
	r.Helper()
	must(r, err)
	r.Cleanup(func() {
		g.Stop(syscall.SIGKILL)
		_ = g.Close()
	})
	go func() {
		for ; r.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
			g.Beat()
		}
	}()
	return g
}

// start runs the guest until it prints "ready".
func (r *fixture) start() *Guest {
	r.Helper()
	g := r.open()
	must(r, g.Run(AllMemory()))
	r.awaitOutput("ready")
	return g
}

// startAgent does the same under an agent in a process group of its own.
func (r *fixture) startAgent(stdout *os.File, extra ...*os.File) *exec.Cmd {
	r.Helper()
	agent := exec.Command(r.binary, slices.Concat([]string{playFlag, "agent", r.spec.StateDir, r.spec.OnReclaim.String()}, r.spec.Command)...)
	agent.Stdout, agent.Stderr, agent.ExtraFiles = stdout, r.spec.Stderr, extra
	agent.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: r.user}
	must(r, agent.Start())
	r.Cleanup(func() {
		_ = agent.Process.Kill()
		_ = agent.Wait()
	})
	r.awaitOutput("ready")
	return agent
}

func (r *fixture) output() string {
	text, err := os.ReadFile(r.spec.Stderr.Name())
	must(r, err)
	return string(text)
}

func (r *fixture) awaitOutput(want string) {
	r.Helper()
	testenv.Eventually(r, "the guest to print "+want, func() bool { return strings.Contains(r.output(), want) })
}

func (r *fixture) await(g *Guest, kind EventKind) Event {
	r.Helper()
	select {
	case e := <-g.Events():
		if e.Kind != kind {
			r.Fatalf("got %+v, want %s; output: %.500q", e, kind, r.output())
		}
		return e
	case <-time.After(testenv.Patience):
		r.Fatalf("no %s event; output: %.500q", kind, r.output())
		return Event{}
	}
}

func (r *fixture) awaitExit(g *Guest, status int) {
	r.Helper()
	if e := r.await(g, Exited); e.Status != status {
		r.Fatalf("status %d, want %d; output: %.500q", e.Status, status, r.output())
	}
	if pids := r.pids(); len(pids) > 0 || g.Running() {
		r.Fatalf("after the end, Running is %v and these are left: %v", g.Running(), pids)
	}
}

func (r *fixture) pids() []int {
	all, err := proc.System.PIDs()
	must(r, err)
	return slices.DeleteFunc(all, func(pid int) bool { return !strings.Contains(proc.Of(pid).Read("environ"), r.mark+"\x00") })
}

// frozen counts the guest's threads, and those that the kernel shows as frozen.
func (r *fixture) frozen() (frozen, all int) {
	for _, pid := range r.pids() {
		events, _ := os.ReadFile(cgroupOf(pid) + "/cgroup.events")
		threads, _ := procfs.AllThreads(pid)
		for _, thread := range threads {
			stat, err := thread.Stat()
			if err != nil {
				continue
			}
			all++
			if stat.State == "T" || stat.State == "t" || bytes.Contains(events, []byte("frozen 1")) {
				frozen++
			}
		}
	}
	return frozen, all
}

func (r *fixture) awaitFrozen() {
	r.Helper()
	testenv.Eventually(r, "every thread to be alive and frozen", func() bool {
		frozen, all := r.frozen()
		return all > 0 && frozen == all
	})
}

func (r *fixture) awaitThawed() {
	r.Helper()
	testenv.Eventually(r, "every thread to be alive and thawed", func() bool {
		frozen, all := r.frozen()
		return all > 0 && frozen == 0
	})
}

// staysQuiet fails unless the guest freezes, and prints nothing more. A thread
// that was signalled inside a write still finishes that line.
func (r *fixture) staysQuiet() {
	r.Helper()
	lines := strings.Count(r.output(), "\n")
	r.awaitFrozen()
	before := r.output()
	if _, threads := r.frozen(); strings.Count(before, "\n") > lines+threads {
		r.Fatalf("%d threads printed %d lines before they froze", threads, strings.Count(before, "\n")-lines)
	}
	time.Sleep(100 * time.Millisecond)
	if after := r.output(); after != before {
		r.Fatalf("the frozen guest printed %d bytes", len(after)-len(before))
	}
}

func awaitGone(tb testing.TB, pid int) {
	tb.Helper()
	testenv.Eventually(tb, "process "+strconv.Itoa(pid)+" to exit", func() bool {
		s, err := proc.Of(pid).Status()
		return err != nil || s.Dead()
	})
}

// sharedCopy copies the test binary to where any user can run it.
func sharedCopy(tb testing.TB) string {
	tb.Helper()
	dir := testenv.DiskDir(tb)
	must(tb, os.Chmod(dir, 0o755))
	binary, err := os.ReadFile(thisProgram(tb))
	must(tb, err)
	// A child forked while the file is open for writing would make it busy.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	path := filepath.Join(dir, "guest.test")
	must(tb, os.WriteFile(path, binary, 0o755))
	return path
}

// rerun runs other tests of this package in a new process, as the given user.
func rerun(t *testing.T, uid uint32, pattern string, wrapper ...string) {
	t.Helper()
	words := slices.Concat(wrapper, []string{sharedCopy(t), "-test.v", "-test.run", pattern})
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir = "/"
	cmd.Env = append(os.Environ(), "TMPDIR=/tmp", "GOTMPDIR=", "XDG_RUNTIME_DIR=/run/user/"+strconv.Itoa(int(uid)))
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
	out, err := cmd.CombinedOutput()
	if err != nil || !bytes.Contains(out, []byte("--- PASS")) {
		t.Fatalf("as user %d: %v\n%s", uid, err, out)
	}
	t.Logf("as user %d: %d passed, %d skipped", uid, bytes.Count(out, []byte("--- PASS")), bytes.Count(out, []byte("--- SKIP")))
}

// behaviours matches the tests that must hold for any user and any freezer.
const behaviours = "^Test(Run|Freeze|Terminate|Stop|Keeper|Open|Limit|Tree|Jobs)"

const nobody = 65534

func TestAllHoldsForAnOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the other tests have run as an ordinary user")
	}
	// The qemu guest lacks the programs that the others need.
	rerun(t, nobody, behaviours+"|^TestReal")
}

func keeperOf(g *Guest) int { return g.Job("").keeperPID() }

// withFreezer gives do the agent's own view of the job's processes.
func withFreezer(g *Guest, do func(*freezer)) {
	g.Job("").withGroup(func(group watchedGroup) { do(group.(*freezer)) })
}
