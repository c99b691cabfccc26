// Package sharedhome tests machines that share one user's home folder.
package sharedhome

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"sublet/internal/agent/control"
	"sublet/test/desk"
	"sublet/test/testenv"
)

var release = flag.String("release", "", "an older sublet `program` to upgrade from (default: this one, given the shared folder by name)")

func TestMain(m *testing.M) { desk.Main(m) }

const (
	user = 61000

	// Each of these mounts the folder $1 on $HOME. Through bindfs, as through NFS, locks
	// are shared, a name is looked up afresh when it is opened, and sockets and mapped memory
	// are not shared.
	localDisk = `mount --bind "$1" "$HOME"`
	network   = `bindfs --multithreaded --enable-lock-forwarding -o entry_timeout=0 "$1" "$HOME"`
)

// site is one user's home folder. Its own commands are root's.
type site struct {
	*desk.Desk
	mount string
	// stateHome is the default folder as a machine sees it.
	stateHome string
}

func newSite(t *testing.T, mount string) *site {
	testenv.Need(t, "unshare", "nsenter", "hostname", strings.Fields(mount)[0])
	if output, err := exec.Command("unshare", "--mount", "--uts", "--pid", "--fork", "true").CombinedOutput(); err != nil {
		t.Skipf("acting as several machines needs root, with the right to make namespaces: %s", output)
	}
	t.Parallel()
	d := desk.New(t)
	d.Env = slices.DeleteFunc(d.Env, func(variable string) bool { return strings.HasPrefix(variable, "SUBLET_STATE_DIR=") })
	d.Env = append(d.Env, "SUBLET_SOCKET_DIR="+d.Dir+"/no-system-agent")
	d.Must(os.Mkdir(d.Dir+"/export", 0o700), os.Chown(d.Dir+"/export", user, user), os.Chown(d.Dir, user, user), os.Chmod(filepath.Dir(desk.Binary), 0o755))
	return &site{d, mount, d.Keep + "/.local/state/sublet"}
}

// machine is a set of namespaces with its own processes, host name, machine id, boot id
// and network adapter. Its commands are the ordinary user's.
type machine struct {
	*site
	init *desk.Process
}

// boot starts a machine. An empty id is a missing one.
func (s *site) boot(host, id, adapter string) *machine {
	const script = `
		hostname "$2"
		mount -t tmpfs none /sys/class/net
		cd /sys/class/net
		mkdir -p eth0/device
		echo 0 > eth0/addr_assign_type; echo "$3" > id; echo "$4" > eth0/address; echo "$5" > boot
		mount --bind id /etc/machine-id
		[ ! -e /var/lib/dbus/machine-id ] || mount --bind id /var/lib/dbus/machine-id
		mount --bind boot /proc/sys/kernel/random/boot_id
		echo booted
		while :; do sleep 600 & wait; done`
	init := s.Launch(s.Command("unshare", "--mount", "--uts", "--pid", "--mount-proc", "--kill-child",
		"sh", "-ec", s.mount+script, "sh", s.Dir+"/export", host, id, adapter, rand.Text()))
	init.AwaitPrinted("booted")
	return &machine{s, init}
}

// two starts machines that have nothing in common.
func (s *site) two() (a, b *machine) { return s.boot("a", "id-a", "aa"), s.boot("b", "id-b", "bb") }

func (m *machine) command(program string, args ...string) *exec.Cmd {
	spaces := fmt.Sprintf("/proc/%d/ns/", m.init.Process.Pid)
	return m.Command("nsenter", slices.Concat([]string{
		"--mount=" + spaces + "mnt", "--uts=" + spaces + "uts", "--pid=" + spaces + "pid_for_children",
		fmt.Sprint("--setuid=", user), fmt.Sprint("--setgid=", user), "env", "--chdir=" + m.Dir, program,
	}, args)...)
}

// older returns a command of a sublet that has one folder for all machines.
func (m *machine) older(args ...string) *exec.Cmd {
	cmd := m.command(cmp.Or(*release, desk.Binary), args...)
	if *release == "" {
		cmd.Env = append(slices.Clone(cmd.Env), "SUBLET_STATE_DIR="+m.stateHome)
	}
	return cmd
}

func (m *machine) must(cmd *exec.Cmd) string {
	m.Helper()
	var complaints strings.Builder
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		m.Fatalf("%v: %v\n%s", cmd.Args, err, &complaints)
	}
	return string(output)
}

func (m *machine) sublet(args ...string) string {
	m.Helper()
	return m.must(m.command(desk.Binary, args...))
}

func (m *machine) status() (status control.Status) {
	m.Helper()
	m.Must(json.Unmarshal([]byte(m.sublet("status", "--json")), &status))
	return status
}

func (m *machine) start(args ...string) *desk.Process {
	return m.Launch(m.command(desk.Binary, args...))
}

// awaitAgent waits until the machine's own commands reach an agent, or the process
// that should be it has failed.
func (m *machine) awaitAgent(p *desk.Process) (status control.Status) {
	m.Helper()
	testenv.Eventually(m, "an agent", func() bool {
		if strings.Contains(p.Printed(), "sublet: ") {
			m.Fatal("the agent did not start")
		}
		status = m.status()
		return status.AgentPID != 0
	})
	return status
}

// stop ends the machine's agent with a signal.
func (m *machine) stop(agent *desk.Process, signal syscall.Signal) {
	m.must(m.command("sh", "-c", fmt.Sprintf("kill -%d %d", signal, m.awaitAgent(agent).AgentPID)))
	agent.ExitStatus()
}

// oldDay is the first day of the history that storeOldHistory stores.
const oldDay = "2025-01-06"

func (m *machine) storeOldHistory() {
	m.WriteTrace("old.csv", testenv.Daily(time.Date(2025, 1, 6, 9, 0, 0, 0, time.UTC), 20, time.Hour))
	m.must(m.older("history", "import", "old.csv"))
}

func (m *machine) expectOldHistory(want bool, flags ...string) {
	m.Helper()
	if got := m.sublet(append([]string{"history", "export"}, flags...)...); strings.Contains(got, oldDay) != want {
		m.Errorf("the old history should be there: %v; the history is:\n%s", want, got)
	}
}
