//go:build linux && vm

package boinc

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"sublet/internal/host/proc"
	"sublet/test/desk"
	"sublet/test/testenv"
)

// shell runs commands as root.
func (c *client) shell(script string) {
	c.Helper()
	if output, err := c.Command("sh", "-ec", script).CombinedOutput(); err != nil {
		c.Fatalf("%s: %v\n%s", script, err, output)
	}
}

// awaitSlowly allows for Podman, which can take minutes under emulation.
func (c *client) awaitSlowly(what string, done func() bool) {
	c.Helper()
	for deadline := time.Now().Add(4 * testenv.Patience); !done(); time.Sleep(time.Second) {
		if time.Now().After(deadline) {
			c.Fatalf("gave up waiting for %s; the wrapper printed:\n%s", what, c.read("slots/0/stderr.txt"))
		}
	}
	c.Log("saw", what)
}

// awaitContainer returns the container's first process, once that counts and Podman has exited.
func (c *client) awaitContainer() (pid int) {
	c.Helper()
	before := c.read("slots/0/count")
	c.awaitSlowly("the container to count", func() bool { return c.read("slots/0/count") != before })
	c.awaitSlowly("the wrapper to be done with Podman", func() bool {
		all, err := proc.List()
		c.Must(err)
		for _, monitor := range all.Named("conmon") {
			for _, first := range all.Children(monitor.PID).Named("busybox") {
				pid = first.PID
			}
		}
		return pid != 0 && len(all.Children(c.task())) == 0
	})
	return pid
}

// pauseContainer does what docker_wrapper does before it exits. Under emulation, that
// takes longer than a task is thawed for.
func (c *client) pauseContainer() {
	c.Helper()
	c.awaitSlowly("the wrapper to exit", func() bool { return c.task() == 0 })
	c.shell("setpriv --reuid owner --regid owner --clear-groups podman pause task")
}

// startService runs the agent within the limits of the packaged system unit.
func (c *client) startService(flags string) {
	c.Must(os.WriteFile(c.Dir+"/environment", []byte(strings.Join(c.Env, "\n")), 0o600))
	unit, err := os.ReadFile("sublet.service")
	unit = fmt.Appendf(unit, "[Service]\nRestart=no\nEnvironmentFile=%s/environment\nExecStart=\nExecStart=%s agent --engine boinc %s\n", c.Dir, desk.Binary, flags)
	c.Must(err, os.WriteFile("/run/systemd/system/sublet.service", unit, 0o644))
	c.shell("systemctl daemon-reload; systemctl start sublet")
}

func TestVMARootlessPodmanTaskIsFrozenThawedAndEvicted(t *testing.T) {
	testenv.InVM(t)
	here, _ := os.Getwd()
	t.Setenv("PATH", here+"/bin:"+os.Getenv("PATH"))
	c := newClient(t)
	c.user = &syscall.Credential{Uid: 1000, Gid: 1000}
	c.Env = append(c.Env, "XDG_RUNTIME_DIR=/run/user/1000")
	// With no subordinate ids, Podman needs no newuidmap.
	c.shell(fmt.Sprintf("cp %s/lib/wrapper %s; mkdir rootfs; cp /bin/busybox rootfs; chown -R owner: .; : >/etc/subuid; : >/etc/subgid",
		here, c.addProject("")))
	c.start()
	c.startService("")
	pid := c.awaitContainer()
	c.awaitSlowly("a checkpoint", func() bool { return c.read("slots/0/boinc_task_state.xml") != "" })

	c.Press()
	c.awaitSlowly("the freeze", func() bool { return testenv.Stopped(pid) })
	count := c.read("slots/0/count")
	c.pauseContainer()
	if now := c.read("slots/0/count"); now != count {
		t.Errorf("the container counted from %q to %q while the owner was present", count, now)
	}
	c.Sublet("away")
	if c.awaitContainer() != pid {
		t.Error("the container started again")
	}

	c.shell("systemctl kill --kill-whom main --signal KILL sublet")
	c.awaitSlowly("the keeper's freeze", func() bool { return testenv.Stopped(pid) })
	c.pauseContainer()
	c.Sublet("pause")
	c.startService("--evict-after 1s")
	c.awaitSlowly("the eviction", func() bool { return ended(pid) })
	c.Sublet("resume")
	c.Sublet("away")
	c.awaitContainer()
}
