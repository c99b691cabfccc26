package remote

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"sublet/test/desk"
	"sublet/test/testenv"
)

const sftpServer = "/usr/lib/openssh/sftp-server"

// startSSH starts a server that sends a keep-alive each second.
func (m machine) startSSH(subsystem string, settings ...string) {
	testenv.Need(m, "sshd", "ssh", "ssh-keygen", "sftp", sftpServer)
	m.run(m.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key"))
	m.Must(os.Chmod(m.Dir+"/key.pub", 0o644), os.WriteFile(m.Dir+"/ssh_config", fmt.Appendf(nil, `
		HostName 127.0.0.1
		User owner
		IdentityFile %s/key
		KexAlgorithms curve25519-sha256
		StrictHostKeyChecking no
		UserKnownHostsFile /dev/null
		LogLevel error
		BatchMode yes
		ServerAliveInterval 1
		ServerAliveCountMax 600`, m.Dir), 0o644))
	args := []string{"-D", "-e", "-f", "/dev/null", "-h", m.Dir + "/key"}
	for _, setting := range append(settings, "ListenAddress 127.0.0.1", "AuthorizedKeysFile "+m.Dir+"/key.pub", "StrictModes no",
		"ClientAliveInterval 1", "ClientAliveCountMax 600", "Subsystem sftp "+subsystem) {
		args = append(args, "-o", setting)
	}
	sshd, err := exec.LookPath("sshd")
	m.Must(err)
	m.Launch(m.Command(sshd, args...))
	m.awaitPort(22)
}

// client prepares ssh or sftp. It runs as root, as it is another machine's.
func (m machine) client(program string, args ...string) *exec.Cmd {
	return m.Command(program, slices.Concat([]string{"-F", "ssh_config"}, args)...)
}

// startSFTP returns a way to give a command in an open session.
func (m machine) startSFTP(user string) (say func(string)) {
	session, say := m.converse(m.client("sftp", "-b", "-", user+"@desk"))
	say("pwd")
	session.AwaitPrinted("Remote working directory")
	return say
}

func TestCommandsOverSSHAreNotPresenceButATerminalIs(t *testing.T) {
	isolate(t, func(m machine) {
		m.startSSH(sftpServer)
		m.startRun(sleeper)
		m.Launch(m.client("ssh", "-N", "desk"))
		// So much output makes the client send window adjustments too.
		m.Launch(m.Command("sh", "-c", `ssh -F ssh_config desk 'while sleep 0.5; do head -c 500000 /dev/zero; done' >/dev/null`))
		m.run(m.client("ssh", "desk", desk.Binary, "away"))
		m.awaitLease()
		m.staysLent("a monitor, a keep-alive or output", 6*time.Second, func() {
			m.Expect(m.run(m.client("ssh", "desk", desk.Binary, "status", "--json")), `"lent"`)
		})
		m.converse(m.client("ssh", "-tt", "desk"))
		m.awaitOwner("a login with a terminal")
	})
}

func TestKeyReadThroughDevTTYOverSSHIsPresence(t *testing.T) {
	isolate(t, func(m machine) {
		m.startSSH(sftpServer)
		pager, say := m.converse(m.client("ssh", "-tt", "desk", "echo open; exec cat /dev/tty"))
		pager.AwaitPrinted("open")
		m.startRun(sleeper)
		m.lend()
		say("q")
		m.awaitOwner("a key in a pager")
	})
}

func TestWorkInSFTPIsPresence(t *testing.T)         { testSFTP(t, sftpServer) }
func TestWorkInInternalSFTPIsPresence(t *testing.T) { testSFTP(t, "internal-sftp") }

func testSFTP(t *testing.T, subsystem string) {
	isolate(t, func(m machine) {
		m.startSSH(subsystem)
		owners, backups := m.startSFTP("owner"), m.startSFTP("backup")
		m.startRun(sleeper, "--service-account", "backup")
		m.lend()
		m.staysLent("an open session, or a service account's work", 5*time.Second, func() { backups("ls /") })
		owners("df")
		m.staysLent("a single request", 2*time.Second, nothing)
		owners("ls /")
		m.awaitOwner("listing a folder")
	})
}
