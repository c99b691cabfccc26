//go:build vm

package remote

import (
	"os"
	"testing"
	"time"

	"sublet/internal/model/lease"
	"sublet/test/desk"
	"sublet/test/testenv"
)

// newVM returns the qemu guest, where logind records each login over SSH.
func newVM(t *testing.T) machine {
	testenv.InVM(t)
	m := newMachine(t)
	m.Must(os.MkdirAll("/run/sshd", 0o755))
	m.startSSH(sftpServer, "UsePAM yes")
	return m
}

// sees repeats something until the agent takes it for input.
func (m machine) sees(what string, act func()) {
	m.Helper()
	before := m.look().LastInput
	testenv.Eventually(m, what+" to be input", func() bool {
		act()
		time.Sleep(250 * time.Millisecond)
		return m.look().LastInput.After(before)
	})
	// What is still under way must not pass for the next input.
	time.Sleep(5 * time.Second)
}

func (m machine) testRemoteWork() {
	before := m.look().LastInput
	for range 3 {
		m.Expect(m.run(m.client("ssh", "desk", "loginctl show-session self -p Remote; sublet status")), "Remote=yes")
	}
	if got := m.look(); !got.LastInput.Equal(before) || got.State == lease.Unknown {
		m.Fatalf("after commands over SSH: %+v", got)
	}
	sftp := m.startSFTP("owner")
	m.sees("work in sftp", func() { sftp("ls /home") })
	m.startVSCode()
	m.sees("typing in VS Code", m.openWindow())
	m.sees("a save in VS Code", func() { m.Must(os.WriteFile(m.Dir+"/data/User/History/1d7aabd8/PK7o.py", nil, 0o644)) })
	var say func(string)
	m.sees("a login with a terminal", func() {
		if say == nil {
			_, say = m.converse(m.client("ssh", "-tt", "desk", "exec cat /dev/tty"))
		}
	})
	m.sees("a key in a pager", func() { say("q") })
}

func TestVMSystemServiceSeesRemoteWork(t *testing.T) {
	m := newVM(t)
	unit, err := os.ReadFile("testdata/sublet.service")
	m.Must(err, os.WriteFile("/run/systemd/system/sublet.service", unit, 0o644), os.Symlink(desk.Binary, "/usr/bin/sublet"))
	t.Cleanup(func() {
		m.run(m.Command("sh", "-c", "systemctl stop sublet; rm /usr/bin/sublet /run/systemd/system/sublet.service"))
	})
	m.run(m.Command("sh", "-c", "systemctl daemon-reload && systemctl start sublet"))
	m.State = "/var/lib/sublet"
	testenv.Eventually(m, "the agent to see", func() bool { return m.look().AgentRunning && m.look().State != lease.Unknown })
	m.testRemoteWork()
}

func TestVMUsersAgentSeesRemoteWork(t *testing.T) {
	m := newVM(t)
	m.startRun(sleeper)
	m.testRemoteWork()
}
