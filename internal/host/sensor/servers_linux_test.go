package sensor

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/creack/pty"
	"github.com/godbus/dbus/v5"
	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"
	"github.com/jezek/xgb/xtest"

	"sublet/test/testenv"
)

const nobody, shiftKeycode = 65534, 50

// xvfb is a real X server that lets in only the holders of its cookie.
type xvfb struct {
	display string
	process *os.Process
	stop    func()
}

func (r *rig) startXvfb(args ...string) xvfb {
	cookie := authorityEntry(familyWild, "", "", "0123456789abcdef")
	r.setenv("XAUTHORITY", r.write("authority", string(cookie)))
	return r.startXServer(r.command("Xvfb", append(args, "-screen", "0", "640x480x24", "-auth", r.path("authority"))...))
}

func (r *rig) startXServer(cmd *exec.Cmd) xvfb {
	cmd.Args = append(cmd.Args, "-displayfd", "1", "-nolisten", "tcp", "-noreset")
	out, err := cmd.StdoutPipe()
	r.must(err)
	stop := r.start(cmd)
	line, err := bufio.NewReader(out).ReadString('\n')
	r.must(err)
	number := strings.TrimSpace(line)
	socket := x11Sockets + "/X" + number
	r.link(socket, socket)
	r.setenv("DISPLAY", ":"+number)
	return xvfb{":" + number, cmd.Process, func() {
		// Another server may take the number next.
		_ = os.Remove(r.path(socket))
		stop()
	}}
}

// connect makes a client that can fake input.
func (x xvfb) connect(r *rig) *xgb.Conn {
	silenceXGB()
	f := &feed{source: source{x11Name, x.display}, ctx: context.Background()}
	conn, err := (&x11{machine: r.machine(), uid: os.Getuid()}).connect(r.Context(), f)
	r.must(err)
	_, err = useExtension(conn, "XTEST")
	r.must(err)
	return conn
}

// pointer returns a way to move the mouse without the delay of starting a program.
func (x xvfb) pointer(r *rig) func() {
	conn := x.connect(r)
	step := int16(0)
	return func() {
		step = (step + 7) % 100
		r.must(xtest.FakeInputChecked(conn, xproto.MotionNotify, 0, 0, 0, 100+step, 100, 0).Check())
	}
}

// startBus starts a bus that can activate no service, and connects to it.
func (r *rig) startBus(socket string) *dbus.Conn {
	config := r.write(socket+".conf", `<busconfig><listen>`+busAddress(r.path(socket))+`</listen>
		<policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>`)
	r.start(r.command("dbus-daemon", "--nofork", "--config-file", config))
	var conn *dbus.Conn
	testenv.Eventually(r, "the bus", func() bool {
		conn, _ = dbus.Connect(busAddress(r.path(socket)))
		return conn != nil
	})
	r.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (r *rig) awaitWayland() {
	testenv.Eventually(r, "the compositor's socket", func() bool {
		for _, path := range entries(r.path("runtime"), "wayland-?") {
			r.setenv("WAYLAND_DISPLAY", path)
		}
		return r.getenv("WAYLAND_DISPLAY") != ""
	})
}

// startMutter returns a way to press a key, through Mutter's remote desktop.
func (r *rig) startMutter() func() {
	conn := r.startBus("runtime/bus")
	r.setenv("GSETTINGS_BACKEND", "memory")
	r.start(r.command("mutter", "--headless", "--wayland", "--no-x11", "--sm-disable", "--virtual-monitor", "640x480"))
	r.awaitWayland()
	const remote = "org.gnome.Mutter.RemoteDesktop"
	var path dbus.ObjectPath
	testenv.Eventually(r, "Mutter's remote desktop", func() bool {
		return conn.Object(remote, "/org/gnome/Mutter/RemoteDesktop").Call(remote+".CreateSession", 0).Store(&path) == nil
	})
	session := conn.Object(remote, path)
	r.must(session.Call(remote+".Session.Start", 0).Err)
	press := func() {
		for _, down := range []bool{true, false} {
			r.must(session.Call(remote+".Session.NotifyKeyboardKeycode", 0, uint32(keyA), down).Err)
		}
	}
	press() // The first key also makes the keyboard.
	return press
}

// startSway returns a way to press a key. Older releases refuse to run as root.
func (r *rig) startSway() (press, stop func()) {
	testenv.Need(r, "wtype")
	cmd := r.command("sway", "--config", r.write("sway.conf", "xwayland disable\nswaybg_command -\n"))
	cmd.Env = append(cmd.Env, "WLR_BACKENDS=headless", "WLR_RENDERER=pixman", "WLR_LIBINPUT_NO_DEVICES=1")
	if os.Getuid() == 0 {
		r.must(os.Chown(r.path("runtime"), nobody, nobody))
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	stop = r.start(cmd)
	r.awaitWayland()
	return func() { r.run(r.command("wtype", "a")) }, stop
}

// startKWin runs KWin in a window of an X server that the sensors do not know
// of, and returns a way to move the mouse over it.
func (r *rig) startKWin() func() {
	outer := newRig(r.TB)
	x := outer.startXvfb()
	r.startBus("runtime/bus")
	testenv.Need(r, "kwin_wayland")
	// A copy drops the file capabilities, which a container may not grant.
	installed, _ := exec.LookPath("kwin_wayland")
	r.run(r.command("cp", installed, r.root))
	cmd := r.command(r.path("kwin_wayland"), "--x11-display", x.display, "--no-lockscreen", "--no-global-shortcuts",
		"--width", "640", "--height", "480")
	cmd.Env = append(cmd.Env, "KWIN_COMPOSE=Q", "XAUTHORITY="+outer.getenv("XAUTHORITY"))
	r.start(cmd)
	r.awaitWayland()
	return x.pointer(outer)
}

// shell is a script that has a real pseudo-terminal as its controlling terminal.
type shell struct {
	rig    *rig
	master *os.File
	device string
	pid    int
}

func (r *rig) startTerminal(script string) shell {
	master, slave, err := pty.Open()
	r.must(err)
	defer slave.Close()
	r.Cleanup(func() { _ = master.Close() })
	cmd := r.command("sh", "-c", script)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Setctty = slave, slave, slave, true
	r.start(cmd)
	r.link(slave.Name(), slave.Name())
	return shell{r, master, slave.Name(), cmd.Process.Pid}
}

func (s shell) key() {
	_, err := s.master.WriteString("a\n")
	s.rig.must(err)
}
