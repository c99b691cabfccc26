//go:build vm

package story

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"sublet/test/testenv"
)

const (
	sublet   = "/usr/local/bin/sublet"
	ownerUID = 1000
	// patience bounds one wait. Swapping a gigabyte under emulation takes minutes.
	patience = 4 * time.Minute
)

// account is who runs sublet.
type account string

const (
	root account = "root"
	user account = "user"
)

// machine is the qemu guest, with a scratch folder and one account's view of it.
type machine struct {
	*testing.T
	account account
	dir     string
}

func newMachine(t *testing.T, a account) *machine {
	testenv.InVM(t)
	m := &machine{t, a, testenv.DiskDir(t)}
	m.must(os.Chmod(m.dir, 0o755), os.Chown(m.dir, ownerUID, ownerUID))
	return m
}

func (m *machine) must(errs ...error) {
	m.Helper()
	if err := errors.Join(errs...); err != nil {
		m.Fatal(err)
	}
}

// await polls slowly, because the test's own work counts as the owner's load.
func (m *machine) await(what string, done func() bool) {
	m.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			m.Fatalf("waited %v for %s", patience, what)
		}
	}
}

func (m *machine) expect(text string, patterns ...string) {
	m.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			m.Errorf("nothing matches %q in:\n%s", pattern, text)
		}
	}
}

func (m *machine) setPtraceScope(scope string) {
	const path = "/proc/sys/kernel/yama/ptrace_scope"
	before := read(path)
	m.must(os.WriteFile(path, []byte(scope), 0))
	m.Cleanup(func() { m.must(os.WriteFile(path, []byte(before), 0)) })
}

func (a account) command(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	if a == user {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: ownerUID, Gid: ownerUID}}
		cmd.Env = append(os.Environ(), "HOME=/home/owner", "XDG_RUNTIME_DIR=/run/user/1000")
	}
	return cmd
}

// manager is the flag that names the account's systemd.
func (a account) manager() string {
	if a == user {
		return "--user"
	}
	return "--system"
}

// run returns the output of a command that must succeed.
func (m *machine) run(a account, args ...string) string {
	m.Helper()
	output, err := a.command(args...).CombinedOutput()
	if err != nil {
		m.Fatalf("%v: %v\n%s", args, err, output)
	}
	return string(output)
}

// sublet returns the command line of a verb that uses this test's state folder.
func (m *machine) sublet(verb string, args ...string) []string {
	return slices.Concat([]string{sublet}, strings.Fields(verb), []string{"--state-dir", m.dir + "/state"}, args)
}

func (m *machine) ask(verb string, args ...string) string {
	m.Helper()
	return m.run(m.account, m.sublet(verb, args...)...)
}

// service is a program that systemd runs, with its streams in the test's hands.
type service struct {
	machine *machine
	account account
	unit    string
	input   io.Writer

	mu     sync.Mutex
	output []byte
	// heard is how much of the output next has gone past.
	heard int
}

// start takes systemd-run's options, followed by a command.
func (m *machine) start(a account, name string, args ...string) *service {
	s := &service{machine: m, account: a, unit: fmt.Sprintf("story-%s-%d", name, time.Now().UnixMilli())}
	cmd := a.command(append([]string{"systemd-run", a.manager(), "--quiet", "--collect", "--pipe", "--unit", s.unit}, args...)...)
	s.input = sure(cmd.StdinPipe())
	output := sure(cmd.StdoutPipe())
	cmd.Stderr = cmd.Stdout
	m.must(cmd.Start())
	var listening sync.WaitGroup
	listening.Go(func() { s.listen(output) })
	m.Cleanup(func() {
		_ = a.command("systemctl", a.manager(), "stop", s.unit).Run()
		_ = cmd.Wait()
		listening.Wait()
	})
	return s
}

// logIn starts a command in a new logind session of the owner's, through PAM.
func (m *machine) logIn(name string, args ...string) *service {
	return m.start(root, name, append(session(), args...)...)
}

func session() []string {
	return []string{"--uid=owner", "-pPAMName=login", "-EXDG_SESSION_CLASS=user", "-EXDG_SESSION_TYPE=tty"}
}

// listen keeps the output, and shows it as it comes.
func (s *service) listen(output io.Reader) {
	for lines := bufio.NewScanner(output); lines.Scan(); {
		s.mu.Lock()
		s.output = append(append(s.output, lines.Bytes()...), '\n')
		s.mu.Unlock()
		fmt.Fprintln(s.machine.Output(), lines.Text())
	}
}

func (s *service) printed() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return string(s.output)
}

// next waits for output, after the last match, that matches the pattern. It
// returns the pattern's last group.
func (s *service) next(pattern string) string {
	s.machine.Helper()
	var at []int
	wanted := regexp.MustCompile(pattern)
	s.machine.await(fmt.Sprintf("%s to print %q", s.unit, pattern), func() bool {
		at = wanted.FindStringSubmatchIndex(s.printed()[s.heard:])
		return at != nil
	})
	text := s.printed()[s.heard:]
	s.heard += at[1]
	return text[at[len(at)-2]:at[len(at)-1]]
}

// nextState waits for sublet to announce a state.
func (s *service) nextState(state string) {
	s.machine.Helper()
	s.next(`sublet \S+  ` + state + ` `)
}

// nextPID waits for a program to give its name and process id.
func (s *service) nextPID(name string) int {
	s.machine.Helper()
	return sure(strconv.Atoi(s.next(name + ` (\d+)\n`)))
}

func read(path string) string {
	text, _ := os.ReadFile(path)
	return strings.TrimSpace(string(text))
}

func proc(pid int, file string) string { return read(fmt.Sprintf("/proc/%d/%s", pid, file)) }

func cgroupOf(pid int) string {
	return "/sys/fs/cgroup" + strings.TrimPrefix(proc(pid, "cgroup"), "0::")
}
