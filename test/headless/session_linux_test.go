// Package headless tests the built program, as an ordinary user and with the
// default sensors, among the programs of GNOME and of Plasma.
package headless

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"

	"sublet/internal/model/lease"
	"sublet/test/desk"
	"sublet/test/testenv"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "4") // The tests mostly wait.
	desk.MainIsolated(m)
}

// timeout is the recruitment threshold, and so also how long presence lasts.
const timeout = 4 * time.Second

// session is one user's desktop, with a session bus and a system bus of its own.
type session struct {
	*desk.Desk
	bus, systemBus *dbus.Conn
	// input gives one input to the desktop.
	input func()
}

func newSession(t *testing.T) *session {
	desk.NeedIsolation(t)
	t.Parallel()
	// D-Bus admits only users that have an account.
	const nobody = 65534
	s := &session{Desk: desk.New(t)}
	s.User = &syscall.Credential{Uid: nobody, Gid: nobody}
	s.Must(os.Chmod(filepath.Dir(desk.Binary), 0o755), os.Chown(s.Dir, nobody, nobody), os.Chown(s.Keep, nobody, nobody))
	s.Env = slices.DeleteFunc(s.Env, func(v string) bool { return strings.HasPrefix(v, "SUBLET_PRESENCE=") })
	s.Env = append(s.Env, "SUBLET_TIMEOUT="+timeout.String(), "XDG_RUNTIME_DIR="+s.Dir, "LANG=C.UTF-8",
		"XDG_CONFIG_DIRS=/none", "GSETTINGS_BACKEND=memory", "NO_AT_BRIDGE=1")
	s.bus, s.systemBus = s.startBus("SESSION"), s.startBus("SYSTEM")
	return s
}

// startBus starts a bus that can activate no service, and that lets the test in.
func (s *session) startBus(kind string) (conn *dbus.Conn) {
	address, config := "unix:path="+s.Dir+"/"+kind, s.Dir+"/"+kind+".conf"
	s.Must(os.WriteFile(config, []byte(`<busconfig><listen>`+address+`</listen><policy context="default"><allow user="*"/>
		<allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>`), 0o644))
	s.start("dbus-daemon", "--nofork", "--config-file", config)
	testenv.Eventually(s, "the bus", func() bool {
		conn, _ = dbus.Connect(address)
		return conn != nil
	})
	s.Cleanup(func() { _ = conn.Close() })
	s.Env = append(s.Env, "DBUS_"+kind+"_BUS_ADDRESS="+address)
	return conn
}

// command prepares a copy of a program, which has none of the file capabilities that a
// container may refuse. Distributions keep some programs off the PATH.
func (s *session) command(name string, args ...string) *exec.Cmd {
	paths, _ := filepath.Glob("/usr/lib/*/libexec/" + name)
	for _, path := range append(paths, name, "/usr/libexec/"+name, "/usr/lib/"+name) {
		if found, err := exec.LookPath(path); err == nil {
			copied := filepath.Join(s.Dir, name)
			s.Must(exec.Command("cp", "-n", found, copied).Run())
			return s.Command(copied, args...)
		}
	}
	testenv.Missing(s, "%s is not installed; .ci/packages lists what the tests use", name)
	return nil
}

func (s *session) start(name string, args ...string) *desk.Process {
	return s.Launch(s.command(name, args...))
}

func (s *session) awaitName(name string) {
	testenv.Eventually(s, name, func() (owned bool) {
		s.Must(s.bus.BusObject().Call("org.freedesktop.DBus.NameHasOwner", 0, name).Store(&owned))
		return owned
	})
}

// run starts `sublet run`, and waits for its first lease.
func (s *session) run() *desk.Process {
	run := s.Start(desk.Run(desk.Stubborn)...)
	s.AwaitRunning()
	return run
}

// expectUnbroken checks that the first lease is still going, and that the history
// holds no presence.
func (s *session) expectUnbroken(run *desk.Process) {
	s.Helper()
	time.Sleep(2 * time.Second)
	s.AwaitRunning()
	presences, _ := s.History()
	if status := s.Status(); status.Returns != 0 || len(presences) > 0 || strings.Contains(run.Printed(), "had to be read back") {
		s.Fatalf("the lease was broken, with presences %v: %+v", presences, status)
	}
}

// expectReturn checks that something freezes the guest, and that the sensor is named.
func (s *session) expectReturn(sensor string, act func()) {
	s.Helper()
	s.AwaitRunning()
	before := s.Await(lease.Lent).Returns
	act()
	s.AwaitFrozen()
	testenv.Eventually(s, "the return to be counted", func() bool { return s.Status().Returns > before })
	s.Expect(s.Sublet("status"), "by the "+sensor+" sensor")
}

// expectPresent checks that nothing is lent for well over the threshold.
func (s *session) expectPresent(during string) {
	s.Helper()
	before := s.Await(lease.Present)
	time.Sleep(2 * timeout)
	if after := s.Status(); after.State != lease.Present || after.Lent != before.Lent {
		s.Fatalf("during %s: %+v", during, after)
	}
}
