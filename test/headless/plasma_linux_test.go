package headless

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/godbus/dbus/v5"

	"sublet/test/desk"
	"sublet/test/testenv"
)

const (
	policyAgent = "org.kde.Solid.PowerManagement.PolicyAgent"
	// The policies that PowerDevil can be asked to inhibit.
	interruptSession, changeScreen uint32 = 1, 4
)

// plasma is KWin and PowerDevil. KWin runs in a window, which is how it gets input.
type plasma struct{ *session }

func startPlasma(t *testing.T) plasma {
	p := plasma{newSession(t)}
	display := p.StartXvfb()
	p.Env = append(p.Env, "KWIN_COMPOSE=Q")
	p.start("kwin_wayland", "--x11-display", display[len("DISPLAY="):], "--no-lockscreen", "--no-global-shortcuts", "--width", "640", "--height", "480")
	testenv.Eventually(t, "KWin's socket", func() bool {
		_, err := os.Stat(p.Dir + "/wayland-0")
		return err == nil
	})
	p.Env = append(p.Env, "WAYLAND_DISPLAY=wayland-0", "XDG_SESSION_TYPE=wayland", "QT_QPA_PLATFORM=wayland")
	p.start("org_kde_powerdevil")
	p.awaitName(policyAgent)
	x := 100
	p.input = func() {
		x += 7
		move := p.command("xdotool", "mousemove", strconv.Itoa(x), "100")
		move.Env = append([]string{display}, move.Env...)
		p.Must(move.Run())
	}
	return p
}

func (p plasma) powerDevil(method string, args ...any) *dbus.Call {
	return p.bus.Object(policyAgent, "/org/kde/Solid/PowerManagement/PolicyAgent").Call(policyAgent+"."+method, 0, args...)
}

func (p plasma) playFilm() *desk.Process {
	return p.start("mpv", "--no-config", "--vo=wlshm", "--ao=null", "--loop", "av://lavfi:testsrc=size=64x48:rate=1")
}

func TestPlasmaLeaseOutlastsAllButInput(t *testing.T) {
	p := startPlasma(t)
	run := p.run()
	var cookie uint32
	p.Must(p.powerDevil("AddInhibition", interruptSession, "another program", "a download").Store(&cookie))
	testenv.Eventually(t, "both inhibitors to be in force", func() bool {
		var inForce []struct{ Program, Reason string }
		p.Must(p.powerDevil("ListInhibitions").Store(&inForce))
		return len(inForce) == 2
	})
	p.Must(p.powerDevil("ReleaseInhibition", cookie).Err)
	p.expectUnbroken(run)

	p.expectReturn("wayland", p.input)
	p.expectReturn("idle-inhibitors", func() { p.Must(p.powerDevil("AddInhibition", changeScreen, "a browser", "a film").Err) })
	p.expectPresent("a film")
}

// KWin stops its idle timers for a film, and leaves an idle one idle.
func TestPlasmaFilmIsPresenceWheneverItStarts(t *testing.T) {
	p := startPlasma(t)
	run := p.run()
	var film *desk.Process
	p.expectReturn("wayland", func() { film = p.playFilm() })
	p.expectPresent("a film that started during a lease")
	film.Kill()
	p.expectReturn("wayland", p.input)

	film = p.playFilm()
	testenv.Eventually(t, "doctor to see the film", func() bool { return strings.Contains(p.Sublet("doctor"), "a program keeps the screen on") })
	run.Signal(syscall.SIGTERM)
	run.ExitStatus()
	p.Start(desk.Run(desk.Stubborn)...)
	p.expectPresent("a film that started before sublet")
	film.Kill()
	p.AwaitRunning()
}
