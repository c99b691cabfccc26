//go:build vm

package queue

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"sublet/test/desk"
	"sublet/test/testenv"
)

func asRoot(t *testing.T, script string) string {
	t.Helper()
	r := finish(exec.Command("sh", "-ec", script))
	if r.status != 0 {
		t.Fatalf("%s: %+v", script, r)
	}
	return strings.TrimSpace(r.stdout)
}

// account is a user of the guest, who does not linger at first. The student's own commands
// run outside any session, so they are not presence.
type account struct {
	student
	t    *testing.T
	name string
}

func newAccount(t *testing.T, name string) account {
	asRoot(t, "id "+name+" || useradd --create-home "+name)
	found, err := user.Lookup(name)
	if err != nil {
		t.Fatal(err)
	}
	uid, _ := strconv.Atoi(found.Uid)
	gid, _ := strconv.Atoi(found.Gid)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(asRoot(t, "journalctl -q -o short-monotonic -n 70 -t sublet; ps -eo user,stat,wchan,args | grep -v ^root; "+
				"setpriv --reuid "+name+" env HOME="+found.HomeDir+" sh -c 'sublet queue; sublet logs'"))
		}
	})
	return account{student{&desk.Desk{
		TB: t, Dir: found.HomeDir, User: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)},
		Env: []string{"PATH=/usr/local/bin:/usr/bin", "HOME=" + found.HomeDir, "XDG_RUNTIME_DIR=/run/user/" + found.Uid},
	}}, t, name}
}

// logIn runs a script in a session of logind's, which stays open, and returns what the script printed.
func (a account) logIn(script string) string {
	a.write("login.sh", "exec > login.log 2>&1\n"+script+"\ntouch ready; exec sleep infinity\n")
	asRoot(a.t, fmt.Sprintf("rm -f %s/ready; systemd-run -q --uid %s -pPAMName=login -pWorkingDirectory=~ -EXDG_SESSION_CLASS=user -EXDG_SESSION_TYPE=tty "+
		"sh login.sh", a.Dir, a.name))
	a.await("the login's commands", func() bool {
		_, err := os.Stat(a.Dir + "/ready")
		return err == nil
	})
	return a.read("login.log")
}

// logOut ends the user's sessions, with every process in them.
func (a account) logOut() {
	list := "for s in $(loginctl show-user -P Sessions " + a.name + "); do [ $(loginctl show-session -P Class $s) != user ] || echo $s; done"
	asRoot(a.t, "loginctl terminate-session $("+list+")")
	a.await("the log-out", func() bool { return finish(exec.Command("sh", "-c", list)).stdout == "" })
}

func (a account) systemctl(args ...string) string {
	return finish(a.Command("systemctl", append([]string{"--user"}, args...)...)).stdout
}

// briefly is what a user would set to lend a minute after they have left, however busy emulation keeps the machine.
const briefly = "export SUBLET_SLOTS=2 SUBLET_POLICY=timeout SUBLET_TIMEOUT=1m SUBLET_MAX_LOAD=0\n"

func TestVMFortyJobsRunThroughALogOutAndAReboot(t *testing.T) {
	testenv.InVM(t)
	a := newAccount(t, "student")
	testenv.Reboot(t, func() {
		a.write("list", night())
		said := a.logIn(briefly + "sublet submit --file list > ids")
		t.Log(said)
		a.Expect(said, "user service sublet-agent-", "outlives a log-out and a reboot")
		agent := a.Status().AgentPID
		a.logOut()
		a.Sublet("away")
		a.allow(6)
		if now := a.Status().AgentPID; now != agent {
			t.Errorf("the log-out replaced the agent %d by %d", agent, now)
		}

		a.logIn("true")
		a.await("a login to freeze both jobs", func() bool { return a.count("frozen") == 2 })
		a.killAgent()
		a.await("systemd to start the agent again", func() bool { return a.Status().AgentRunning })
		a.logOut()
		a.Sublet("away")
		a.allow(12)
	})
	// Nobody logs in, and nobody types a command that starts an agent.
	a.write("allowed", strconv.Itoa(nightJobs))
	a.await("the jobs to go on", func() bool { return strings.Contains(a.read("journal"), "end 15\n") })
	a.await("the last job", func() bool { return strings.Count(a.read("journal"), "end") == nightJobs })
	a.exits(1, "wait")
	a.checkNight(13, 14)
	t.Log(a.Sublet("queue"), a.Sublet("status"))
	a.systemctl("stop", "sublet-agent-*")
}

func TestVMThePackagedUnitServesTheDefaultFolderAndAnotherGetsItsOwn(t *testing.T) {
	testenv.InVM(t)
	asRoot(t, "ln -sf /payload/sublet /usr/bin/sublet; cp systemd/user/sublet.service /usr/lib/systemd/user/")
	a := newAccount(t, "packaged")
	const odd = `/home/packaged/100% "my" $HOME's`
	a.Expect(a.logIn("DISPLAY=:7 sublet submit true"), "user service sublet.service")
	a.Expect(a.systemctl("is-enabled", "sublet"), "enabled")
	a.Expect(asRoot(t, fmt.Sprintf("cat /proc/%d/environ", a.Status().AgentPID)), "DISPLAY=:7\x00")

	const value = "SUBLET_NOTE=a \"b\" $c\\d `e`\nf"
	other := a
	other.student = student{&desk.Desk{TB: t, Dir: a.Dir, User: a.User, Env: append([]string{value, "SUBLET_STATE_DIR=" + odd}, a.Env...)}}
	other.Expect(finish(other.Command(desk.Binary, "submit", "true")).stderr, "user service sublet-agent-")
	agent := other.Status().AgentPID
	a.Expect(asRoot(t, fmt.Sprintf("cat /proc/%d/environ", agent)), value+"\x00")
	a.Must(os.RemoveAll(odd))
	a.await("the agent and its unit to go with their folder", func() bool {
		return syscall.Kill(agent, 0) != nil && asRoot(t, "find /home/packaged/.config -name 'sublet-agent-*'") == ""
	})

	a.Expect(finish(a.Command(desk.Binary, "submit", "--state-dir", "/tmp/brief", "true")).stderr, "/tmp/brief is temporary")
	failed := finish(a.Command("env", "SUBLET_POLICY=nonsense", desk.Binary, "submit", "--state-dir", "broken", "true"))
	a.Expect(failed.stderr, "nothing runs it yet", "nonsense")
	if left := asRoot(t, "rm -r /tmp/brief; find /home/packaged/.config -name 'sublet-agent-*'"); left != "" {
		t.Errorf("a unit is left: %s", left)
	}
	a.systemctl("disable", "--now", "sublet")
	a.logOut()
}

func TestVMTheSystemsServiceRunsAUsersJobAsATerminalWould(t *testing.T) {
	testenv.InVM(t)
	asRoot(t, `ln -sf /payload/sublet /usr/bin/sublet; cp systemd/system/sublet.service /usr/lib/systemd/system/
		mkdir -p /etc/sublet; printf 'max-load = 0\npolicy = "timeout"\ntimeout = "1m"\n' > /etc/sublet/config.toml
		systemctl daemon-reload; systemctl start sublet`)
	a := newAccount(t, "colleague")
	a.await("the system agent", func() bool { return a.Status().System })
	id := a.submit("id -un; grep NoNewPrivs /proc/self/status; unshare -Urm mount -t tmpfs none /mnt && echo mounted")
	asRoot(t, "sublet away")
	a.exits(0, "wait", id)
	a.Expect(a.Sublet("logs", id), "colleague\nNoNewPrivs:\t0\nmounted\n")
	asRoot(t, "systemctl stop sublet")
}
