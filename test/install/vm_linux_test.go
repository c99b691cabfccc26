//go:build vm

package install

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"sublet/internal/agent/control"
	"sublet/internal/model/lease"
	"sublet/test/desk"
	"sublet/test/testenv"
)

// machine is the qemu guest, as its administrator sees it.
type machine struct{ *testing.T }

// asOwner goes before a command of the guest's ordinary user.
const asOwner = "setpriv --reuid=owner --regid=owner --init-groups env HOME=/home/owner XDG_RUNTIME_DIR=/run/user/1000 "

func (m machine) shell(script string) string {
	m.Helper()
	output, err := exec.Command("sh", "-ec", script).CombinedOutput()
	if err != nil {
		m.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (m machine) expect(script string, wanted ...string) {
	m.Helper()
	output := m.shell(script)
	for _, want := range wanted {
		if !strings.Contains(output, want) {
			m.Errorf("%s printed no %q:\n%s", script, want, output)
		}
	}
}

// await is slower and more patient than testenv.Eventually, to suit emulation.
func (m machine) await(what string, done func() bool) {
	m.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !done(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			m.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (m machine) awaitAgent(dir string) {
	m.Helper()
	m.await("an agent in "+dir, func() bool {
		_, err := control.Ask(dir, control.Request{Verb: control.Query})
		return err == nil
	})
}

func (m machine) reaches(dir string, phase lease.Phase) {
	m.Helper()
	m.await(fmt.Sprint(dir, " to be ", phase), func() bool {
		status, _ := control.Ask(dir, control.Request{Verb: control.Query})
		return status.State == phase
	})
}

func (m machine) pidIn(file string) (pid int) {
	m.Helper()
	m.await(file, func() bool {
		text, _ := os.ReadFile(file)
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid != 0
	})
	return pid
}

func (m machine) awaitFrozen(pid int, want bool) {
	m.Helper()
	m.await(fmt.Sprintf("process %d to be frozen: %v", pid, want), func() bool { return desk.Frozen(pid) == want })
}

const (
	system, owners = "/var/lib/sublet", "/home/owner/.local/state/sublet"
	install        = "dpkg --install dist/*.deb"
	leave, press   = "touch -d '2 hours ago' /run/keyboard", "touch /run/keyboard"
	quickly        = `presence = ["file:/run/keyboard"]
policy = "timeout"
timeout = "1h"
max-load = 0
snapshot-budget = "1m"
`
	// The worker is another user's, and is only ever stopped by sublet's freezing it.
	lendToWorker = `engine = "hooks"
lend-hook = ["sh", "-c", "systemctl start worker && rm -f /run/drained"]
reclaim-hook = ["touch", "/run/drained"]
hook-jobs = ["cgroup:system.slice/worker.service"]
keep = ["/var/tmp/thesis"]
`
	worker = `[Service]
ExecStart=sh -c 'echo $$$$ > /var/tmp/worker.pid; x=$$(head -c 8000000 /dev/zero | tr -c x x); touch /var/tmp/worker.ready; sleep infinity; echo $$x'
User=nobody
`
)

// TestVMThePackageFromInstallToRemoval takes one machine through the manual's steps.
func TestVMThePackageFromInstallToRemoval(t *testing.T) {
	testenv.InVM(t)
	m := machine{t}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(m.shell("journalctl -o cat -n 80 -t sublet -t systemd"))
		}
	})
	m.shell("rm /usr/local/bin/sublet; " + install)
	t.Cleanup(func() { m.shell("ln -s /payload/sublet /usr/local/bin/sublet") })
	m.expect("systemctl is-enabled sublet sublet-hub || pgrep -c sublet || true", "disabled\ndisabled\n0")
	t.Log(m.shell("sublet version"))

	t.Run("hub", func(t *testing.T) { machine{t}.servesTheHub() })
	t.Run("sensors", func(t *testing.T) { machine{t}.sensesUnderItsLimits() })
	t.Run("lending", func(t *testing.T) {
		m := machine{t}
		job := m.lendsAndReclaims()
		guests := m.leavesGuestsFrozen()
		m.upgrades(append(guests, job))
		m.removes(job, guests)
	})
}

func (m machine) upgrades(frozen []int) {
	m.Log("upgrading")
	agent := m.shell("systemctl show -P MainPID sublet")
	m.shell(install)
	m.awaitAgent(system)
	m.expect("cat /etc/sublet/config.toml; ls /run/drained; systemctl is-enabled sublet", "hook-jobs = [\"cgroup", "drained\nenabled")
	if m.shell("systemctl show -P MainPID sublet") == agent {
		m.Error("the upgrade left the old agent running")
	}
	for _, pid := range frozen {
		if !desk.Frozen(pid) {
			m.Errorf("after the upgrade, process %d is not frozen", pid)
		}
	}
}

func (m machine) removes(job int, guests []int) {
	m.Log(m.shell("dpkg --remove sublet"))
	for _, pid := range append(guests, job) {
		if command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); len(command) > 0 {
			m.Errorf("the guest %d is left", pid)
		}
	}
	m.expect("ls /run/drained", "drained")
	if left := m.shell(`ps -eo state=,args= | grep -E '^T|^. (/usr/bin/)?sublet' || true
		grep -rl --include=cgroup.events 'frozen 1' /sys/fs/cgroup || true
		find /etc/systemd /home/owner/.config/systemd -name 'sublet*.service' ! -name '*-test.*'`); left != "" {
		m.Errorf("the removal left:\n%s", left)
	}
	m.shell("dpkg --purge sublet; test ! -e /etc/sublet; test -e /var/lib/sublet/history.db; systemctl stop worker")
}

// servesTheHub has root make the database, before the hub's own account has.
func (m machine) servesTheHub() {
	token := m.shell("sublet hub token create --role admin --name root 2>/dev/null")
	m.shell("systemctl start sublet-hub")
	answers := func(route, token string) bool {
		request, _ := http.NewRequestWithContext(m.Context(), http.MethodGet, "http://127.0.0.1:8750"+route, nil)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}
	m.await("the hub", func() bool { return answers("/api/v1/machines", token) })
	if !answers("/metrics", m.shell("runuser -u sublet-hub -- sublet hub token create --role admin --name hub")) {
		m.Error("the hub does not take a token that its own account made")
	}
	m.expect("sublet hub backup /root/hub.db; stat -c %U /root/hub.db", "\nroot")
	m.expect("ps -o user:20= $(systemctl show -P MainPID sublet-hub); find /var/lib/sublet-hub ! -user sublet-hub | wc -l", "sublet-hub\n0")
}

// sensesUnderItsLimits compares each service's sensors with those of an agent that has no limits.
func (m machine) sensesUnderItsLimits() {
	for _, agent := range []struct{ as, manager, flag, dir string }{{"", "--system", "--system", system}, {asOwner, "--user", "", owners}} {
		checks := func(unit string) string {
			var report struct {
				Checks []struct{ Name, Status string }
			}
			m.awaitAgent(agent.dir)
			output := m.shell(agent.as + "sublet doctor --json; " + agent.as + "systemctl -q " + agent.manager + " stop " + unit)
			if err := json.Unmarshal([]byte(output), &report); err != nil || len(report.Checks) == 0 {
				m.Fatalf("doctor: %v\n%s", err, output)
			}
			return fmt.Sprint(report.Checks)
		}
		m.shell(agent.as + "systemd-run -q " + agent.manager + " --unit free sublet agent " + agent.flag)
		want := checks("free")
		m.shell(agent.as + "systemctl " + agent.manager + " start sublet")
		if got := checks("sublet"); got != want {
			m.Errorf("%s: the service has\n%s, and a free agent\n%s", agent.manager, got, want)
		}
	}
}

// lendsAndReclaims returns the job, which the system's agent has frozen.
func (m machine) lendsAndReclaims() (job int) {
	if err := os.WriteFile("/run/systemd/system/worker.service", []byte(worker), 0o644); err != nil {
		m.Fatal(err)
	}
	m.shell("cat >> /etc/sublet/config.toml <<'END'\n" + quickly + lendToWorker + "END\n" + leave + `
		systemd-run -q --unit login --uid owner -pPAMName=login -EXDG_SESSION_CLASS=user -EXDG_SESSION_TYPE=tty sleep infinity
		head -c 8M /dev/urandom > /var/tmp/thesis; chown owner /var/tmp/thesis; chmod 600 /var/tmp/thesis; sync
		systemctl daemon-reload; systemctl enable --now sublet`)
	m.reaches(system, lease.Lent)
	job = m.pidIn("/var/tmp/worker.pid")
	m.await("the job to be seen", func() bool {
		status, _ := control.Ask(system, control.Request{Verb: control.Query})
		_, err := os.Stat("/var/tmp/worker.ready")
		return status.GuestRunning && err == nil
	})
	m.expect("vmtouch -qe /var/tmp/thesis; vmtouch /var/tmp/thesis", " 0/2048")

	m.shell(press)
	m.awaitFrozen(job, true)
	m.await("the owner's file", func() bool { return strings.Contains(m.shell("vmtouch /var/tmp/thesis"), "2048/2048") })
	m.await("the job to be paged out", func() bool {
		kib, _ := strconv.Atoi(m.shell(fmt.Sprintf("awk '/VmSwap/ { print $2 }' /proc/%d/status", job)))
		return kib > 7000
	})
	m.shell(leave + "; sublet away")
	m.awaitFrozen(job, false)
	m.shell(press)
	m.awaitFrozen(job, true)
	return job
}

// leavesGuestsFrozen has the owner leave two: one with its run, and one that the
// owner's own service has adopted from a run that was killed.
func (m machine) leavesGuestsFrozen() (guests []int) {
	m.shell("touch -d '2 hours ago' /run/desk; " + asOwner + "sh -ec 'mkdir -p ~/.config/sublet; cat > ~/.config/sublet/config.toml' <<'END'\n" +
		strings.Replace(quickly, "keyboard", "desk", 1) + "END")
	for name, dir := range map[string]string{"kept": "/home/owner/other", "killed": owners} {
		m.shell(fmt.Sprintf(`%ssystemd-run -q --user --unit %s sublet run --state-dir %s -- sh -c 'echo $$$$ > %[2]s.pid; exec sleep infinity'`, asOwner, name, dir))
		guests = append(guests, m.pidIn("/home/owner/"+name+".pid"))
	}
	m.shell("touch /run/desk; " + asOwner + "systemctl --user kill --signal KILL killed; " + asOwner + "systemctl --user enable --now sublet")
	m.awaitAgent(owners)
	for _, pid := range guests {
		m.awaitFrozen(pid, true)
	}
	m.shell(press)
	return guests
}
