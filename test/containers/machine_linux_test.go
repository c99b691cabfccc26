//go:build vm

package containers

import (
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"sublet/internal/host/proc"
	"sublet/test/desk"
	"sublet/test/testenv"
)

const (
	image    = "localhost/busybox"
	ownerUID = 1000
	// patience bounds one wait. Under emulation, a container takes many seconds to start.
	patience = 4 * time.Minute
)

// setup is one way to run containers.
type setup struct {
	name, client string
	root         bool
	// noCgroup keeps the user's systemd out of reach, and service sends podman to its socket.
	noCgroup, service bool
}

var (
	docker = setup{name: "docker", client: "docker"}
	podman = setup{name: "podman", client: "podman"}
	setups = []setup{
		docker,
		{name: "docker_no_cgroup", client: "docker", noCgroup: true},
		podman,
		{name: "podman_no_cgroup", client: "podman", noCgroup: true},
		{name: "podman_root", client: "podman", root: true},
		{name: "podman_service", client: "podman", service: true},
	}
)

// machine is a desk with a client of containers, and an image.
type machine struct {
	*desk.Desk
	setup
}

func each(t *testing.T, setups []setup, test func(*machine)) {
	testenv.InVM(t)
	for _, s := range setups {
		t.Run(s.name, func(t *testing.T) { test(newMachine(t, s)) })
	}
}

func newMachine(t *testing.T, s setup) *machine {
	m := &machine{desk.New(t), s}
	m.Must(os.Chmod(m.Dir, 0o777))
	if !s.root {
		m.becomeOwner()
	}
	if s.service {
		socket := m.Dir + "/podman.sock"
		m.Launch(m.Command("podman", "system", "service", "--time=0", "unix://"+socket))
		m.await("podman's service", func() bool { _, err := os.Stat(socket); return err == nil })
		m.Env = append(m.Env, "CONTAINER_HOST=unix://"+socket)
	}
	m.shell(`mkdir -p root/bin; cp /bin/busybox root/bin; for name in sh sleep cat; do ln -s busybox root/bin/$name; done
		tar -C root -cf image.tar .; ` + s.client + " import image.tar " + image)
	if s.client == "podman" && !s.root && !s.service {
		// This ends the pause process, so that the job starts the one that the owner will share.
		m.shell("podman system migrate")
	}
	t.Cleanup(func() {
		now := map[string]string{"podman": "-t 0"}[s.client]
		m.shell("for id in $(" + s.client + " ps -aq); do " + s.client + " rm -f " + now + " $id || :; done")
	})
	return m
}

func (m *machine) becomeOwner() {
	group, err := user.LookupGroup("docker")
	m.Must(err)
	gid, err := strconv.Atoi(group.Gid)
	m.Must(err)
	m.User = &syscall.Credential{Uid: ownerUID, Gid: ownerUID, Groups: []uint32{uint32(gid)}}
	runtimeDir := "/run/user/1000"
	if m.noCgroup {
		runtimeDir = m.Dir + "/run"
		m.Must(os.Mkdir(runtimeDir, 0o700))
	}
	m.Env = append(m.Env, "XDG_RUNTIME_DIR="+runtimeDir)
	m.Must(exec.Command("chown", "-R", "owner:", m.Dir).Run())
}

// shell runs a script that must succeed, and returns its output.
func (m *machine) shell(script string) string {
	m.Helper()
	var complaints strings.Builder
	cmd := m.Command("timeout", strconv.Itoa(int(patience.Seconds())), "sh", "-ec", script)
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		m.Fatalf("%s: %v\n%s", script, err, &complaints)
	}
	return string(output)
}

// await polls slowly, because the emulated processors are few.
func (m *machine) await(what string, done func() bool) {
	m.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			all, _ := exec.Command("ps", "-ww", "-o", "pid,ppid,stat,cgroup:130,args:100", "--ppid", "2", "-N").Output()
			m.Fatalf("waited %v for %s\n%s", patience, what, all)
		}
	}
}

func (m *machine) exitStatus(p *desk.Process) int {
	m.Helper()
	m.await("sublet to end", func() bool { return p.Process.Signal(syscall.Signal(0)) != nil })
	return p.ExitStatus()
}

// run returns a command line for a container that has the desk's folder as its own. The
// script's $0 is the container's name.
func (m *machine) run(name, options, script string) string {
	return m.client + " run --rm --network none -v " + m.Dir + ":/w -w /w --name " + name + " " + options + " " + image + " sh -c '" + script + "' " + name
}

// ticking is a script that makes the file of its name grow, until there is a file stop.
const ticking = `while [ ! -e stop ]; do echo >>$0; sleep 0.3; done`

func (m *machine) ticks(name string) int64 {
	info, err := os.Stat(m.Dir + "/" + name)
	if err != nil {
		return 0
	}
	return info.Size()
}

func (m *machine) awaitTicks(names ...string) {
	m.Helper()
	for _, name := range names {
		before := m.ticks(name)
		m.await(name+" to tick", func() bool { return m.ticks(name) >= before+5 })
	}
}

// pid returns the first process of a container, or zero.
func (m *machine) pid(name string) int {
	pids, _ := proc.System.PIDs()
	for _, pid := range pids {
		if args := proc.Of(pid).Args(); len(args) == 4 && args[3] == name && slices.Contains(proc.Of(pid).Field("status", "NSpid"), "1") {
			return pid
		}
	}
	return 0
}

// expectFrozen measures time by the owner's container, which must run on.
func (m *machine) expectFrozen(names ...string) {
	m.Helper()
	before := map[string]int64{}
	for _, name := range names {
		m.await(name+" to be frozen", func() bool { return desk.Frozen(m.pid(name)) })
		before[name] = m.ticks(name)
	}
	m.awaitTicks("owners")
	for name, ticks := range before {
		if m.ticks(name) != ticks || !desk.Frozen(m.pid(name)) {
			m.Errorf("%s did not stay frozen", name)
		}
	}
}

// cgroupFile reads a file of the cgroup that was made for a container.
func (m *machine) cgroupFile(name, file string) string {
	path := strings.TrimPrefix(proc.Value(proc.Of(m.pid(name)).Path("cgroup")), "0::")
	return proc.Value(proc.CgroupRoot + strings.TrimSuffix(path, "/container") + "/" + file)
}
