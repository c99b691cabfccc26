//go:build vm

package sensor

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sublet/internal/model/health"
	"sublet/test/testenv"
)

// newVMRig lets a rig see the throw-away guest's own logind and devices.
func newVMRig(t *testing.T) *rig {
	if os.Getenv("SUBLET_VM") == "" {
		t.Skip("this changes the machine, so it runs only under test/vm/run")
	}
	r := newRig(t)
	r.link("run", "/run")
	return r
}

// login opens a real session for the user owner, through PAM.
func (r *rig) login(name string, variables ...string) (logout func()) {
	args := []string{"--quiet", "--collect", "--unit", name, "--uid", "owner", "-p", "PAMName=login"}
	for _, v := range variables {
		args = append(args, "--setenv", v)
	}
	r.run(exec.Command("systemd-run", append(args, "sleep", "600")...))
	logout = func() {
		b, err := connect(r.Context(), r.machine().systemBus())
		r.must(err)
		defer b.Close()
		_ = exec.Command("systemctl", "stop", name).Run()
		testenv.Eventually(r, "the logout", func() bool { return r.person(b).id == "" })
	}
	r.Cleanup(func() { _ = exec.Command("systemctl", "stop", name).Run() })
	return logout
}

func (r *rig) person(b *bus) session {
	sessions, err := listSessions(b)
	r.must(err)
	for _, s := range sessions {
		if s.isPerson() {
			return s
		}
	}
	return session{}
}

func TestVMOnlyPeopleAreSessions(t *testing.T) {
	r := newVMRig(t)
	s := r.open()
	r.awaitCheck(s, logindName, health.Works, "sessions: 0")
	r.ignores(s, "a greeter or a background session", func() {
		r.login("greeter", "XDG_SESSION_CLASS=greeter", "XDG_SESSION_TYPE=wayland")
		r.login("job", "XDG_SESSION_CLASS=background")
		testenv.Eventually(t, "logind to list them", func() bool {
			list := r.run(exec.Command("loginctl"))
			return strings.Contains(list, "greeter") && strings.Contains(list, "background") && strings.Contains(list, "manager")
		})
	})
	if got := s.Read(); got.Blind != "" || got.Sensor != "boot" {
		t.Errorf("got %+v", got)
	}
}

func TestVMUnreadableSessionIsBlindEvenLocked(t *testing.T) {
	r := newVMRig(t)
	s := r.open()
	var logout func()
	r.sees(s, logindName, func() { logout = r.login("desktop", "XDG_SESSION_CLASS=user", "XDG_SESSION_TYPE=wayland") })
	r.awaitBlind(s, "owner's graphical session")

	b, err := connect(t.Context(), r.machine().systemBus())
	r.must(err)
	own := service{name: logindService.name, iface: "org.freedesktop.login1.Session"}
	r.must(b.call(logindService, "GetSession", r.person(b).id).Store(&own.path))
	for _, hint := range []string{"SetLockedHint", "SetIdleHint"} {
		r.ignores(s, hint, func() { r.must(b.call(own, hint, true).Err) })
		r.awaitBlind(s, "owner's graphical session")
	}
	r.ignores(s, "the end of the idle hint", func() { r.must(b.call(own, "SetIdleHint", false).Err) })
	r.sees(s, logindName, func() { r.must(b.call(own, "SetLockedHint", false).Err) })

	// The session's compositor turns up, and root reads it as a service would.
	compositor := newRig(t)
	press, _ := compositor.startSway()
	const socket = "/run/user/1000/wayland-1"
	r.must(os.Symlink(compositor.getenv("WAYLAND_DISPLAY"), socket))
	defer os.Remove(socket)
	r.awaitCheck(s, waylandName, health.Works, extIdle)
	r.tracks(s, waylandName, press)

	r.awaitQuiet(s)
	r.ignores(s, "a restart of logind", func() {
		r.run(exec.Command("systemctl", "restart", "systemd-logind"))
		r.awaitCheck(s, logindName, health.Works, "sessions: 1")
	})
	logout()
	r.awaitCheck(s, desktopsName, health.Works, "sessions: 0")
	r.awaitSight(s)
}

func TestVMHoldIsALockButNotPresence(t *testing.T) {
	r := newVMRig(t)
	var guest atomic.Bool
	r.opts.IsGuest = func(int) bool { return guest.Load() }
	s := r.open()
	held := func() bool { return strings.Contains(r.run(exec.Command("systemd-inhibit", "--list")), holdReason) }
	r.ignores(s, "its own hold", func() {
		s.HoldSleep(true)
		testenv.Eventually(t, "the hold", held)
	})
	r.sees(s, idleLocksName, func() { r.start(r.command("systemd-inhibit", "--what", "idle", "sleep", "600")) })
	guest.Store(true)
	r.awaitQuiet(s)
	s.HoldSleep(false)
	testenv.Eventually(t, "the hold to end", func() bool { return !held() })
}

// TestVMSleepIsAnnounced has logind suspend, with the step that would stop the
// machine replaced by a wait for a file.
func TestVMSleepIsAnnounced(t *testing.T) {
	r := newVMRig(t)
	const unit = "run/systemd/system/systemd-suspend.service.d"
	r.write(unit+"/test.conf", "[Service]\nExecStart=\nExecStart=sh -c 'until [ -e /run/woken ]; do sleep 0.1; done'\n")
	defer os.RemoveAll(r.path(unit))
	r.run(exec.Command("systemctl", "daemon-reload"))
	s := r.open()
	s.HoldSleep(true)
	r.awaitCheck(s, "sleep-hold", health.Works, "is held")
	r.run(exec.Command("systemctl", "suspend", "--check-inhibitors=yes"))
	testenv.Eventually(t, "the notice", func() bool { return s.Read().Sleeping })
	if time.Sleep(2 * time.Second); !s.Read().Sleeping {
		t.Error("awake too soon")
	}
	r.write("run/woken", "")
	testenv.Eventually(t, "waking", func() bool { return !s.Read().Sleeping })
}

// TestVMAsAUser runs the tests that root could pass for the wrong reason.
func TestVMAsAUser(t *testing.T) {
	r := newVMRig(t)
	program, err := os.Executable()
	r.must(err)
	output := r.run(exec.Command("systemd-run", "--quiet", "--pipe", "--machine", "owner@", "--user",
		"--setenv", "SUBLET_VM=1", "--setenv", "CI=true", program, "-test.v", "-test.run", "^TestVMHold|^TestTerminal"))
	if passed := strings.Count(output, "--- PASS"); passed != 4 {
		t.Error(strconv.Itoa(passed) + " passed:\n" + output)
	}
}
