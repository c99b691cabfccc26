// Package remote tests the built program, with its default sensors, against an
// owner who works from another machine.
package remote

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sublet/internal/agent/control"
	"sublet/internal/model/lease"
	"sublet/test/desk"
	"sublet/test/testenv"
)

const (
	// binaryVariable passes the built program to a test in its own namespaces.
	binaryVariable = "SUBLET_TEST_BINARY"
	owner, backup  = 1000, 1001
	accounts       = `root:*:0:0::/root:/bin/sh
sshd:*:100:65534::/run/sshd:/usr/sbin/nologin
owner:*:1000:1000::/home/owner:/bin/sh
backup:*:1001:1001::/home/backup:/bin/sh
`
)

func TestMain(m *testing.M) {
	_ = os.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin:/sbin")
	_ = flag.Set("test.parallel", "6") // The tests mostly wait.
	if binary := os.Getenv(binaryVariable); binary != "" {
		desk.Binary = binary
		m.Run()
		return
	}
	desk.Main(m)
}

// machine is a desk whose owner is an ordinary user, and has changed no setting
// that bears on presence.
type machine struct{ *desk.Desk }

// isolate runs a test on a machine of its own, with no network but loopback and
// none of the real one's processes, terminals, displays or accounts.
func isolate(t *testing.T, test func(m machine)) {
	if os.Getenv(binaryVariable) != "" {
		if err := enterRoot(); err != nil {
			t.Fatal(err)
		}
		test(newMachine(t))
		return
	}
	t.Parallel()
	testenv.Need(t, "ip")
	inside := exec.Command("/proc/self/exe", "-test.run=^"+t.Name()+"$", "-test.v")
	inside.Env = append(os.Environ(), binaryVariable+"="+desk.Binary, "TMPDIR=/tmp")
	inside.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNET, Unshareflags: unix.CLONE_NEWNS, Pdeathsig: unix.SIGKILL,
	}
	runtime.LockOSThread() // Pdeathsig follows the thread.
	output, err := inside.CombinedOutput()
	switch {
	case errors.Is(err, unix.EPERM):
		t.Skip("logging in as an ordinary user needs root, with the right to make namespaces")
	case err != nil:
		t.Fatalf("%v\n%s", err, output)
	case strings.Contains(string(output), "--- SKIP"):
		t.Skipf("%s", output)
	}
}

// enterRoot builds a root folder in memory around the real one's programs.
func enterRoot() error {
	const script = `
		root=$(dirname "$1")/root
		mkdir -p "$root" && mount -t tmpfs -o mode=755 tmpfs "$root"
		cp -R testdata "$root" && cp "$1" "$root/sublet" && cd "$root"
		mkdir -p proc run/sshd dev/pts home/owner home/backup
		mkdir -m 1777 tmp
		for dir in usr etc var bin sbin lib lib64; do
			[ ! -d /$dir ] || { mkdir $dir && mount --rbind /$dir $dir; }
		done
		mount -t tmpfs tmpfs var/log
		mount -t proc proc proc
		mount -t devpts -o newinstance,ptmxmode=666,mode=620 devpts dev/pts
		ln -s pts/ptmx dev/ptmx
		for device in null:1:3 zero:1:5 urandom:1:9 tty:5:0; do mknod -m 666 $(echo dev/$device | sed 's/:/ c /; s/:/ /'); done
		printf %s "$2" >run/passwd && mount --bind run/passwd etc/passwd
		chown 1000:1000 home/owner && chown 1001:1001 home/backup
		chmod -R a+rX sublet testdata run
		ip link set lo up`
	if output, err := exec.Command("sh", "-ec", "umask 022"+script, "sh", desk.Binary, accounts).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	root := filepath.Dir(desk.Binary) + "/root"
	desk.Binary = "/sublet"
	return errors.Join(unix.Chroot(root), os.Chdir("/"))
}

func newMachine(t *testing.T) machine {
	m := machine{desk.New(t)}
	m.State = "/home/owner/.local/state/sublet"
	// The load of other tests must not end a lease.
	m.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=/home/owner", "SUBLET_MAX_LOAD=0", "DESK=" + m.Dir}
	m.Must(os.Chmod(m.Dir, 0o755), os.Chown(m.Dir, owner, owner))
	return m
}

// asOwner prepares a command of the owner's.
func (m machine) asOwner(program string, args ...string) *exec.Cmd {
	testenv.Need(m, program)
	cmd := m.Command(program, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: owner, Gid: owner}, Setsid: true}
	return cmd
}

func (m machine) run(cmd *exec.Cmd) string {
	m.Helper()
	output, err := cmd.CombinedOutput()
	if err != nil {
		m.Fatalf("%v: %v\n%s", cmd.Args, err, output)
	}
	return string(output)
}

// converse leaves a program running, and returns a way to give it a line.
func (m machine) converse(cmd *exec.Cmd) (p *desk.Process, say func(line string)) {
	input, err := cmd.StdinPipe()
	m.Must(err)
	return m.Launch(cmd), func(line string) {
		_, err := fmt.Fprintln(input, line)
		m.Must(err)
	}
}

// startRun starts `sublet run` as the owner, outside any login.
func (m machine) startRun(guest []string, flags ...string) {
	m.Launch(m.asOwner(desk.Binary, desk.Run(guest, flags...)...))
	testenv.Eventually(m, "the agent", func() bool { return m.look().AgentRunning })
}

func (m machine) look() control.Status {
	status, _ := control.Ask(m.State, control.Request{Verb: control.Query})
	return status
}

// lend says that the owner is away, and waits for the lease.
func (m machine) lend() {
	m.Helper()
	m.run(m.asOwner(desk.Binary, "away"))
	m.awaitLease()
}

func (m machine) awaitLease() {
	m.Helper()
	testenv.Eventually(m, "a lease", func() bool { return m.look().State == lease.Lent })
}

// staysLent repeats something for a time, and checks that the lease outlasts it.
func (m machine) staysLent(what string, length time.Duration, act func()) {
	m.Helper()
	before := m.look().LastInput
	for began := time.Now(); time.Since(began) < length; time.Sleep(250 * time.Millisecond) {
		act()
	}
	if got := m.look(); got.State != lease.Lent || !got.LastInput.Equal(before) {
		m.Fatalf("%s was taken for the owner: %s, since %s", what, got.State, got.Reason)
	}
}

// awaitOwner waits until the agent has taken the machine back for its owner.
func (m machine) awaitOwner(what string) {
	m.Helper()
	testenv.Eventually(m, what+" to be presence", func() bool { return m.look().State == lease.Present })
}

func (m machine) awaitPort(port int) {
	m.Helper()
	testenv.Eventually(m, fmt.Sprint("port ", port), func() bool {
		sockets, _ := os.ReadFile("/proc/net/tcp")
		return strings.Contains(string(sockets), fmt.Sprintf(":%04X 00000000:0000 0A", port))
	})
}

// sleeper is a guest for tests that do not wait for it to run, which at idle
// priority can take long.
var sleeper = []string{"sleep", "600"}

func nothing() {}
