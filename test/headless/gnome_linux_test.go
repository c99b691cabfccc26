package headless

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"
	"github.com/godbus/dbus/v5/prop"

	"sublet/internal/model/lease"
	"sublet/test/desk"
	"sublet/test/testenv"
)

const (
	sessionManager = "org.gnome.SessionManager"
	idleMonitor    = "org.gnome.Mutter.IdleMonitor"
	// The flags of gnome-session's Inhibit.
	logout, suspend, idle uint32 = 1, 4, 8
)

// gnome is Mutter and gnome-session. The test stands in for UPower and for logind's
// notice of sleep, since it can neither pull a plug nor suspend.
type gnome struct {
	*session
	mutter *desk.Process
	power  *prop.Properties
}

func startGNOME(t *testing.T) *gnome {
	g := &gnome{session: newSession(t)}
	var err error
	g.power, err = prop.Export(g.systemBus, "/org/freedesktop/UPower", prop.Map{"org.freedesktop.UPower": {
		"OnBattery": {Value: false, Emit: prop.EmitTrue}, "LidIsClosed": {Value: false},
	}})
	g.Must(err)
	for _, name := range []string{"org.freedesktop.UPower", "org.freedesktop.login1"} {
		_, err := g.systemBus.RequestName(name, 0)
		g.Must(err)
	}

	g.Must(os.MkdirAll(g.Dir+"/gnome-session/sessions", 0o755),
		os.WriteFile(g.Dir+"/gnome-session/sessions/empty.session", []byte("[GNOME Session]\nName=Empty\nRequiredComponents=\n"), 0o644))
	manager := g.command("gnome-session-binary", "--builtin", "--disable-acceleration-check", "--session", "empty", "--autostart", "/none")
	manager.Env = append([]string{g.StartXvfb()}, manager.Env...)
	g.Launch(manager)
	g.awaitName(sessionManager)
	g.mutter = g.start("mutter", "--headless", "--wayland", "--no-x11", "--sm-disable", "--virtual-monitor", "640x480")
	g.Env = append(g.Env, "WAYLAND_DISPLAY=wayland-0", "XDG_SESSION_TYPE=wayland")

	const remote, shift = "org.gnome.Mutter.RemoteDesktop", uint32(42)
	var path dbus.ObjectPath
	g.awaitName(remote)
	g.awaitName(idleMonitor)
	g.Must(g.bus.Object(remote, "/org/gnome/Mutter/RemoteDesktop").Call(remote+".CreateSession", 0).Store(&path))
	keyboard := g.bus.Object(remote, path)
	g.Must(keyboard.Call(remote+".Session.Start", 0).Err)
	g.input = func() {
		for _, down := range []bool{true, false} {
			g.Must(keyboard.Call(remote+".Session.NotifyKeyboardKeycode", 0, shift, down).Err)
		}
	}
	g.resets("the first key", g.input)
	return g
}

func (g *gnome) manager(method string, args ...any) *dbus.Call {
	return g.bus.Object(sessionManager, "/org/gnome/SessionManager").Call(sessionManager+"."+method, 0, args...)
}

func (g *gnome) inhibit(flags uint32) (release func()) {
	var cookie uint32
	g.Must(g.manager("Inhibit", "another program", uint32(0), "a test", flags).Store(&cookie))
	return func() { g.Must(g.manager("Uninhibit", cookie).Err) }
}

// resets checks that something does move Mutter's idle time, so that sublet is put
// to the test.
func (g *gnome) resets(what string, act func()) {
	began := time.Now()
	act()
	testenv.Eventually(g, what+" to reset Mutter's idle time", func() bool {
		var millis int64
		asked := time.Now()
		g.Must(g.bus.Object(idleMonitor, "/org/gnome/Mutter/IdleMonitor/Core").Call(idleMonitor+".GetIdletime", 0).Store(&millis))
		return time.Duration(millis)*time.Millisecond <= asked.Sub(began)
	})
}

func TestGNOMELeaseOutlastsAllButInput(t *testing.T) {
	g := startGNOME(t)
	run := g.run()
	testenv.Eventually(t, "sublet's own inhibitor", func() (held bool) {
		g.Must(g.manager("IsInhibited", suspend).Store(&held))
		return held
	})
	g.expectUnbroken(run)

	g.resets("another program's inhibitor", func() { g.inhibit(logout)() })
	g.expectUnbroken(run)
	for _, onBattery := range []bool{true, false} {
		g.resets("a change of mains power", func() { g.power.SetMust("org.freedesktop.UPower", "OnBattery", onBattery) })
		g.expectUnbroken(run)
	}

	g.Must(g.mutter.Process.Signal(syscall.SIGSTOP))
	g.AwaitFrozen()
	reason := g.Await(lease.Unknown).Reason
	g.Must(g.mutter.Process.Signal(syscall.SIGCONT))
	g.Expect(reason, "the gnome sensor", "did not answer")
	g.expectUnbroken(run)

	g.expectReturn("gnome", g.input)
}

func TestGNOMEWakingIsNoReturnAndAFilmIs(t *testing.T) {
	g := startGNOME(t)
	g.run()
	g.resets("waking", func() {
		for _, sleeping := range []bool{true, false} {
			g.Must(g.systemBus.Emit("/org/freedesktop/login1", "org.freedesktop.login1.Manager.PrepareForSleep", sleeping))
		}
	})
	g.Expect(g.Await(lease.Ready).Reason, "has just woken")
	g.AwaitRunning()
	if presences, _ := g.History(); len(presences) > 0 || g.Status().Returns != 0 {
		t.Fatalf("waking was taken for a return: %v", presences)
	}

	var stop func()
	g.expectReturn("idle-inhibitors", func() { stop = g.inhibit(idle) })
	g.expectPresent("a film")
	stop()
	g.AwaitRunning()
}

func TestTheOwnerCanSeeWhichSensorEndsLeases(t *testing.T) {
	g := startGNOME(t)
	watch := g.Start("doctor", "--watch")
	watch.AwaitPrinted("the owner is seen by gnome")
	run := g.run()
	for range 3 {
		if warnings := g.Status().Warnings; len(warnings) > 0 {
			t.Errorf("an ordinary run has warnings: %v", warnings)
		}
		g.expectReturn("gnome", g.input)
	}
	run.AwaitPrinted("Leases keep ending just after they begin, because the gnome sensor sees you")
	watch.AwaitPrinted("gnome            saw you")
	watch.Signal(syscall.SIGINT)
	if status := watch.ExitStatus(); status != 0 {
		t.Errorf("doctor --watch ended with status %d", status)
	}
}
