package remote

import (
	"net"
	"os"
	"testing"
	"time"

	"sublet/internal/model/lease"
	"sublet/test/testenv"
)

// vscodeServer stands in for the real one, which Debian does not package. It has
// the same command line and log, and reads from one window.
var vscodeServer = []string{"perl", "-MIO::Socket::INET", "-e", `
	open LOG, ">", "data/logs/20260101T000000/remoteagent.log" or die;
	$listener = IO::Socket::INET->new(LocalAddr => "127.0.0.1:8000", Listen => 1, ReuseAddr => 1);
	$window = $listener->accept;
	1 while sysread $window, $bytes, 65536`, "out/server-main.js"}

func (m machine) makeVSCodeFolders() {
	testenv.Need(m, "perl")
	m.run(m.asOwner("mkdir", "-p", "data/logs/20260101T000000", "data/User/History/1d7aabd8"))
}

func (m machine) startVSCode() {
	m.makeVSCodeFolders()
	m.Launch(m.asOwner(vscodeServer[0], vscodeServer[1:]...))
	m.awaitPort(8000)
}

// openWindow returns a way to send as much as a real window does for one key.
func (m machine) openWindow() (key func()) {
	window, err := net.Dial("tcp", "127.0.0.1:8000")
	m.Must(err)
	m.Cleanup(func() { _ = window.Close() })
	return func() {
		_, err := window.Write(make([]byte, 1180))
		m.Must(err)
	}
}

func TestTypingInVSCodeIsPresence(t *testing.T) {
	isolate(t, func(m machine) {
		m.startVSCode()
		key := m.openWindow()
		m.startRun(sleeper)
		m.lend()
		testenv.Eventually(m, "typing to be presence", func() bool {
			key()
			time.Sleep(250 * time.Millisecond)
			return m.look().State == lease.Present
		})
	})
}

func TestAnswerToAChangedFileInVSCodeIsNotPresenceButASaveIs(t *testing.T) {
	isolate(t, func(m machine) {
		m.startVSCode()
		answer := m.openWindow()
		_, report := m.converse(m.asOwner("sh", "-c", `while read line; do printf '%200s\n' "$line"; done`, "--type=fileWatcher"))
		m.startRun(sleeper)
		m.lend()
		m.staysLent("a window's answers", 7*time.Second, func() {
			report("changed")
			answer()
		})
		m.Must(os.WriteFile(m.Dir+"/data/User/History/1d7aabd8/PK7o.py", nil, 0o644))
		m.awaitOwner("saving a file")
	})
}

// discovered is long enough for a new program or connection to be found, and for
// typing in it to be seen.
const discovered = 13 * time.Second

func TestGuestsServerIsNotPresence(t *testing.T) {
	isolate(t, func(m machine) {
		m.makeVSCodeFolders()
		m.startRun(vscodeServer)
		m.lend()
		m.awaitPort(8000)
		m.staysLent("work in the guest's server", discovered, m.openWindow())
	})
}

func TestGuestsUseOfTheOwnersServerIsNotPresence(t *testing.T) {
	isolate(t, func(m machine) {
		m.startVSCode()
		m.startRun([]string{"perl", "-MIO::Socket::INET", "-e", `
			$window = IO::Socket::INET->new("127.0.0.1:8000");
			mkdir "connected";
			select undef, undef, undef, 0.25 while syswrite $window, " " x 1180`})
		m.lend()
		testenv.Eventually(m, "the guest to connect", func() bool {
			_, err := os.Stat(m.Dir + "/connected")
			return err == nil
		})
		m.staysLent("the guest's traffic", discovered, nothing)
	})
}
