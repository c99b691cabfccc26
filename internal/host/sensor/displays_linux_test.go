package sensor

import (
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jezek/xgb/screensaver"
	"github.com/jezek/xgb/xproto"
	"github.com/jezek/xgb/xtest"

	"sublet/internal/model/health"
	"sublet/test/testenv"
)

func TestX11SeesInputAndInventsNone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.startXvfb()
	r.tracks(r.open(), x11Name, func() { r.run(r.command("xdotool", "key", "a")) })
}

func TestX11SeesEachKindOfInputAndNoOtherReset(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	server := r.startXvfb()
	conn := server.connect(r)
	s := r.open()
	s.SetAlert(true)
	reset := func() { r.must(xproto.ForceScreenSaverChecked(conn, xproto.ScreenSaverReset).Check()) }
	for what, input := range map[string]func(){
		"a mouse":          server.pointer(r),
		"a warped pointer": func() { r.run(r.command("xdotool", "mousemove", "300", "300")) },
		// PowerDevil answers the first input after a while by resetting the idle time.
		"a key that a reset follows": func() {
			r.must(xtest.FakeInputChecked(conn, xproto.KeyPress, shiftKeycode, 0, 0, 0, 0, 0).Check())
			r.must(xtest.FakeInputChecked(conn, xproto.KeyRelease, shiftKeycode, 0, 0, 0, 0, 0).Check())
			reset()
		},
	} {
		t.Log(what)
		r.awaitQuiet(s)
		r.sees(s, x11Name, input)
	}
	r.awaitQuiet(s)
	r.ignores(s, "the screen saver's start and end", func() {
		r.must(xproto.ForceScreenSaverChecked(conn, xproto.ScreenSaverActive).Check())
		reset()
	})
	r.ignores(s, "the key that the kernel presses on waking", func() {
		for _, kind := range []byte{xproto.KeyPress, xproto.KeyRelease} {
			r.must(xtest.FakeInputChecked(conn, kind, keyWakeup+8, 0, 0, 0, 0, 0).Check())
		}
	})

	// Older players reset the idle time again and again.
	began := time.Now()
	for beat := time.Tick(2 * time.Second); s.Read().LastInput.Before(began); <-beat {
		if reset(); time.Since(began) > testenv.Patience {
			t.Fatal("a steady reset is not taken for a film")
		}
	}
}

func TestX11SuspendedScreenSaverIsPresenceUnlessTheGuestAsked(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	player := r.startXvfb().connect(r)
	_, err := useExtension(player, screenSaverName)
	r.must(err)
	r.must(screensaver.SuspendChecked(player, 1).Check())
	var isGuests atomic.Bool
	r.opts.IsGuest = func(pid int) bool { return isGuests.Load() && pid == os.Getpid() }
	s := r.open()
	r.awaitCheck(s, x11Name, health.Works, "sensor.test keeps the screen on")
	r.sees(s, x11Name, func() {})
	isGuests.Store(true)
	r.awaitQuiet(s)
	r.ignores(s, "the end of the suspension", func() { r.must(screensaver.SuspendChecked(player, 0).Check()) })
}

func TestX11WithoutDeviceCountersTakesEveryResetForInput(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	server := r.startXvfb()
	x := &x11{conn: server.connect(r), input: &x11Input{}}
	x.root = xproto.Setup(x.conn).Roots[0].Root
	_, err := useExtension(x.conn, screenSaverName)
	r.must(err)
	f := &feed{set: newSet(time.Now())}
	for i, want := range []bool{false, true} {
		time.Sleep(10 * rounding)
		r.must(xproto.ForceScreenSaverChecked(x.conn, xproto.ScreenSaverReset).Check())
		if busy, err := x.look(f, x.input.listen(true)); busy != want || err != nil {
			t.Errorf("look %d: input is %v, %v", i, busy, err)
		}
	}
}

func TestStartingIsNotInput(t *testing.T) {
	for name, start := range map[string]func(*rig){
		x11Name: func(r *rig) { r.startXvfb() }, gnomeName: func(r *rig) { r.startMutter() }, waylandName: func(r *rig) { r.startKWin() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			start(r)
			s := r.open()
			r.awaitSight(s)
			r.awaitQuiet(s)
			if got := s.Read(); !got.Assumed || got.Sensor != name || len(s.Inputs()) > 0 {
				t.Errorf("got %+v and %+v", got, s.Inputs())
			}
		})
	}
}

func TestX11FindsTheCookieWithoutVariables(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.startXvfb()
	r.setenv("XAUTHORITY", "")
	s := r.open()
	r.awaitBlind(s, "does not let sublet in")
	r.must(os.Rename(r.path("authority"), r.path("runtime/xauth_abcdef")))
	r.awaitSight(s)
}

func TestHungServerIsBlindButBlindsNoOtherSensor(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	x := r.startXvfb()
	terminal := r.startTerminal("exec cat")
	s := r.open()
	r.awaitSight(s)
	r.must(x.process.Signal(syscall.SIGSTOP))
	r.awaitBlind(s, "did not answer")
	r.sees(s, terminalsName, terminal.key)
	if late := r.open().Read(); late.Blind == "" {
		t.Errorf("opened on a hung server: %+v", late)
	}
	r.ignores(s, "the server's recovery", func() {
		r.must(x.process.Signal(syscall.SIGCONT))
		r.awaitSight(s)
	})
	x.stop()
	r.awaitBlind(s, "nothing listens")
}

func TestXServerWithoutIdleTimeIsBlind(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.startXvfb("-extension", screenSaverName)
	r.awaitBlind(r.open(), screenSaverName)
}

func TestXorgIsFoundByItsLockFile(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	x := r.startXvfb()
	r.setenv("DISPLAY", "")
	r.link("Xorg", "/bin/sleep")
	server := r.command(r.path("Xorg"), "600")
	r.start(server)
	r.write("tmp/.X"+x.display[1:]+"-lock", "  "+strconv.Itoa(server.Process.Pid)+"\n")
	s := r.open()
	r.awaitQuiet(s) // The server's own start counts as input.
	r.sees(s, x11Name, x.pointer(r))
}

func TestXwaylandIsNotReadable(t *testing.T) {
	t.Parallel()
	compositor, r := newRig(t), newRig(t)
	compositor.startSway()
	r.startXServer(compositor.command("Xwayland", "-rootless", "-shm"))
	r.awaitBlind(r.open(), "Xwayland")
}

func TestMutterSeesInputAndInventsNone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	press := r.startMutter()
	r.tracks(r.open(), gnomeName, press)
}

func TestCompositorWithoutIdleProtocolIsBlind(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.startMutter()
	r.setenv("WAYLAND_DISPLAY", "")
	r.setenv("DBUS_SESSION_BUS_ADDRESS", busAddress(r.path("missing")))
	r.awaitBlind(r.open(), "offers no idle protocol")
}

func TestSwaySeesInputAndInventsNone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	press, _ := r.startSway()
	r.tracks(r.open(), waylandName, press)
}

func TestKWinSeesInputThroughExtIdleNotify(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	move := r.startKWin()
	s := r.open()
	r.awaitCheck(s, waylandName, health.Works, extIdle)
	r.tracks(s, waylandName, move)

	// Input that never pauses raises no event, and must still count.
	s.SetAlert(false)
	began := time.Now()
	for s.Read().LastInput.Before(began.Add(2 * time.Second)) {
		if move(); time.Since(began) > testenv.Patience {
			t.Fatal("steady input was taken for idleness")
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func TestSessionThatComesLaterIsPickedUp(t *testing.T) {
	t.Parallel()
	r, compositor := newRig(t), newRig(t)
	r.setenv("XDG_RUNTIME_DIR", compositor.path("runtime"))
	s := r.open()
	s.SetAlert(true)
	press, stop := compositor.startSway()
	r.awaitCheck(s, waylandName, health.Works, "")
	r.awaitQuiet(s)
	r.sees(s, waylandName, press)
	r.awaitQuiet(s)
	r.ignores(s, "the end of the session", stop)
	r.awaitSight(s)
}

func TestCompositorOfTheGuestIsNoSession(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	press, _ := r.startSway()
	guest := newRig(t)
	guest.setenv("XDG_RUNTIME_DIR", r.path("runtime"))
	guest.opts.IsGuest = func(int) bool { return true }
	s := guest.open()
	guest.ignores(s, "the guest's compositor", press)
	if got := s.Read(); got.Blind != "" || got.Sensor != "boot" {
		t.Errorf("got %+v", got)
	}
}

func TestNoSessionIsAwaySinceBoot(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.setenv("DISPLAY", "localhost:10.0") // Forwarded, so not this machine's screen.
	s := r.open()
	if got := s.Read(); got.Blind != "" || got.Sensor != "boot" || got.LastInput.Sub(bootTime()).Abs() > time.Second {
		t.Errorf("got %+v", got)
	}
	for _, c := range s.Checks() {
		if c.Status == health.Broken {
			t.Errorf("got %+v", c)
		}
	}
}

func TestContainerIsBlindUnlessADisplayIsPassedIn(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write("run/.containerenv", "")
	s := r.open()
	r.awaitBlind(s, "the host's owner cannot be seen")
	r.awaitCheck(s, "container", health.Broken, "podman")
	r.startXvfb()
	r.awaitSight(r.open())
}

func TestDockersMarkerCountsOnlyOutsideTheHostsNamespaces(t *testing.T) {
	const disk, overlay = "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n", "9 1 0:40 / / rw - overlay overlay rw\n"
	for _, c := range []struct{ namespace, ownRoot, want string }{
		{"pid:[4026531836]", disk, ""},
		{"pid:[4026531836]", overlay, "docker"},
		{"pid:[4026532500]", disk, "docker"},
	} {
		r := newRig(t)
		r.must(os.Remove(r.path("proc")))
		r.write(".dockerenv", "")
		r.link("proc/self/ns/pid", c.namespace)
		r.write("proc/1/mountinfo", disk)
		r.write("proc/"+strconv.Itoa(os.Getpid())+"/mountinfo", c.ownRoot)
		if got := r.machine().container(); got != c.want {
			t.Errorf("%s on %s: got %q, want %q", c.namespace, strings.TrimSpace(c.ownRoot), got, c.want)
		}
	}
}
