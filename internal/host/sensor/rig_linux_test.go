package sensor

import (
	"bytes"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"sublet/internal/model/health"
	"sublet/test/testenv"
)

// TestMain runs more tests at once than there are cores, since they mostly wait.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8")
	m.Run()
}

// rig is a machine of a test's own: a root folder with the real /proc, private
// variables, and only the servers that the test starts.
type rig struct {
	testing.TB
	root string
	opts Options
	env  sync.Map
}

func newRig(tb testing.TB) *rig {
	root, err := os.MkdirTemp("", "sensor") //nolint:usetesting // A socket's path must be short.
	r := &rig{TB: tb, root: root}
	r.must(err)
	tb.Cleanup(func() { _ = os.RemoveAll(root) })
	r.must(os.Chmod(root, 0o755))
	r.link("proc", "/proc")
	r.must(os.MkdirAll(r.path("dev/pts"), 0o755))
	r.must(os.MkdirAll(r.path("runtime"), 0o700))
	r.setenv("XDG_RUNTIME_DIR", r.path("runtime"))
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) path(name string) string   { return filepath.Join(r.root, name) }
func (r *rig) setenv(name, value string) { r.env.Store(name, value) }

func (r *rig) getenv(name string) string {
	value, _ := r.env.Load(name)
	text, _ := value.(string)
	return text
}

func (r *rig) machine() machine {
	return machine{root: r.root, getenv: r.getenv, isGuest: r.opts.IsGuest}
}

func (r *rig) write(name, text string) string {
	r.must(os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	r.must(os.WriteFile(r.path(name), []byte(text), 0o644))
	return r.path(name)
}

func (r *rig) link(name, target string) {
	r.must(os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	r.must(os.Symlink(target, r.path(name)))
}

func (r *rig) touch(name string, at time.Time) { r.must(os.Chtimes(r.path(name), at, at)) }

func (r *rig) open() *Set {
	s, err := open(r.opts, r.machine())
	r.must(err)
	r.Cleanup(func() {
		if r.Failed() {
			r.Logf("%+v\n%+v", s.Read(), s.Checks())
		}
		_ = s.Close()
	})
	return s
}

// command prepares a program that can find no display or bus but the rig's.
func (r *rig) command(name string, args ...string) *exec.Cmd {
	testenv.Need(r, name)
	cmd := exec.Command(name, args...)
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + r.path("runtime"), "LANG=C.UTF-8",
		"DBUS_SYSTEM_BUS_ADDRESS=" + r.machine().systemBus(),
		"DBUS_SESSION_BUS_ADDRESS=" + busAddress(r.path("runtime/bus")),
	}
	for name, value := range r.env.Range {
		cmd.Env = append(cmd.Env, name.(string)+"="+value.(string))
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// start runs a program until the test ends, or until stop is called.
func (r *rig) start(cmd *exec.Cmd) (stop func()) {
	var output bytes.Buffer
	if cmd.Stderr == nil {
		cmd.Stderr = &output
	}
	cmd.WaitDelay = time.Second
	r.must(cmd.Start())
	stop = sync.OnceFunc(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM)
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGCONT)
		force := time.AfterFunc(2*time.Second, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })
		defer force.Stop()
		_ = cmd.Wait()
		if r.Failed() {
			r.Logf("%s: %s", cmd.Path, &output)
		}
	})
	r.Cleanup(stop)
	return stop
}

func (r *rig) run(cmd *exec.Cmd) string {
	r.Helper()
	output, err := cmd.CombinedOutput()
	if err != nil {
		r.Fatalf("%v: %v\n%s", cmd.Args, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (r *rig) awaitSight(s *Set) {
	r.Helper()
	testenv.Eventually(r, "presence to be known", func() bool { return s.Read().Blind == "" })
}

func (r *rig) awaitBlind(s *Set, why string) {
	r.Helper()
	testenv.Eventually(r, "blindness because of: "+why, func() bool { return strings.Contains(s.Read().Blind, why) })
}

func (r *rig) awaitCheck(s *Set, name string, status health.Status, detail string) {
	r.Helper()
	testenv.Eventually(r, name+" to be "+string(status)+": "+detail, func() bool {
		for _, c := range s.Checks() {
			if c.Name == name && c.Status == status && strings.Contains(c.Detail, detail) {
				return true
			}
		}
		return false
	})
}

// awaitQuiet waits until the last input has stood still for longer than any
// sensor takes to report it.
func (r *rig) awaitQuiet(s *Set) {
	r.Helper()
	last, since := s.Read().LastInput, time.Now()
	testenv.Eventually(r, "input to stop", func() bool {
		if now := s.Read().LastInput; !now.Equal(last) {
			last, since = now, time.Now()
		}
		return time.Since(since) > 1500*time.Millisecond
	})
}

// sees gives input once, and waits for Changed to bring it from the named sensor.
func (r *rig) sees(s *Set, sensor string, input func()) {
	r.Helper()
	drain(s)
	began := time.Now().Add(-2 * rounding)
	input()
	for deadline := time.After(testenv.Patience); ; {
		select {
		case <-s.Changed():
			if got := s.Read(); got.LastInput.After(began) && got.Sensor == sensor {
				return
			}
		case <-deadline:
			r.Fatalf("%s did not see the input", sensor)
		}
	}
}

// ignores checks that something is not taken for input.
func (r *rig) ignores(s *Set, what string, act func()) {
	r.Helper()
	if takenForInput(s, act) {
		r.Fatalf("%s took %s for input", s.Read().Sensor, what)
	}
}

func takenForInput(s *Set, act func()) bool {
	before := s.Read().LastInput
	act()
	time.Sleep(1200 * time.Millisecond)
	return !s.Read().LastInput.Equal(before)
}

// tracks checks a sensor in both modes: it sees input, and invents none.
func (r *rig) tracks(s *Set, sensor string, input func()) {
	r.Helper()
	r.awaitSight(s)
	for _, alert := range []bool{false, true} {
		r.awaitQuiet(s)
		r.ignores(s, "a change of mode", func() { s.SetAlert(alert) })
		r.sees(s, sensor, input)
	}
}

func drain(s *Set) {
	select {
	case <-s.Changed():
	default:
	}
}
