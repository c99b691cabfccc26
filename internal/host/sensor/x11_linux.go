package sensor

import (
	"context"
	"errors"
	"io"
	"log"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/randr"
	"github.com/jezek/xgb/screensaver"
	"github.com/jezek/xgb/xproto"
)

const (
	x11Sockets      = "/tmp/.X11-unix"
	screenSaverName = "MIT-SCREEN-SAVER"
	magicCookieName = "MIT-MAGIC-COOKIE-1"
	magicCookieSize = 16
	// suspendMargin is how long before a desktop would suspend that is put off.
	suspendMargin = 15 * time.Second
)

var (
	localDisplayPattern = regexp.MustCompile(`^(?:unix/?)?(:\d+)(?:\.\d+)?$`)
	errConnectionLost   = errors.New("the connection was lost")
	// The library logs to stderr, which is the guest's.
	silenceXGB = sync.OnceFunc(func() { xgb.Logger = log.New(io.Discard, "", 0) })
)

// localDisplay returns a display's name as ":N", or nothing if it is not on this
// machine: a display forwarded by SSH is some other machine's screen.
func localDisplay(name string) string {
	if match := localDisplayPattern.FindStringSubmatch(name); match != nil {
		return match[1]
	}
	return ""
}

// x11 watches an X server for input, and for programs that keep the screen on.
type x11 struct {
	machine
	// uid is the user whose cookies should open the display.
	uid int
	// heard is the time of a raw event not yet reported, which also signals rung.
	heard atomic.Pointer[time.Time]
	rung  chan struct{}

	conn   *xgb.Conn
	root   xproto.Window
	input  *x11Input
	clock  idleClock
	resets heartbeat
}

func (x *x11) watch(f *feed) (err error) {
	silenceXGB()
	x.rung = make(chan struct{}, 1)
	ctx, hangUp := context.WithCancel(f.ctx)
	defer hangUp()
	if x.conn, err = x.connect(ctx, f); err != nil {
		return err
	}
	go discardEvents(x.conn)
	if err := x.prepare(f, x.conn); err != nil {
		return err
	}
	x.root = xproto.Setup(x.conn).Roots[0].Root
	x.input = newX11Input(x.conn, x.root)
	savers := newSaverSuspensions(x.machine, x.conn)
	for busy := false; ; {
		// While the owner is busy, the idle time is enough, and no key is sent here.
		if busy, err = x.look(f, x.input.listen(!busy)); err != nil {
			return err
		}
		if program := savers.holder(f); program != "" {
			f.saw(time.Now())
			f.works("display %s: %s keeps the screen on, which counts as presence", f.place, program)
		} else {
			f.works("the input to display %s", f.place)
		}
		next, wake := inputPeriod(), x.rung
		if busy {
			wake = nil
		} else if x.input.listening {
			next.alert = 125 * time.Millisecond
		}
		if !f.wait(next, wake) {
			return nil
		}
	}
}

// look reports any input since the last look, and whether there was some. Unless
// raw events were listened to throughout, any reset of the idle time is input.
func (x *x11) look(f *feed, listened bool) (busy bool, err error) {
	if heard := x.heard.Swap(nil); heard != nil {
		f.saw(*heard)
		return true, nil
	}
	first := x.clock.latest.IsZero()
	earliest, latest, err := bracket(x.idleTime)
	switch {
	case err != nil:
		return false, err
	case !x.clock.wasReset(earliest, latest):
		return false, x.postponeSuspend(f.set)
	case first:
		f.assumes(latest)
	case x.heard.Load() != nil:
		// The event came just ahead of the answer, and has rung.
	case !listened || x.input.sparedKeyboard(earliest):
		f.claims(latest)
		return true, nil
	case x.resets.beats(latest):
		f.claims(latest)
	}
	return false, nil
}

func (x *x11) idleTime() (time.Duration, error) {
	info, err := screensaver.QueryInfo(x.conn, xproto.Drawable(x.root)).Reply()
	if err != nil || info == nil {
		return 0, errConnectionLost
	}
	return time.Duration(info.MsSinceUserInput) * time.Millisecond, nil
}

// postponeSuspend holds off a desktop that is about to suspend the machine by the
// idle time. It starts that time again, and blanks the screen in place of the
// sleep, since the screen's own timer has started again too.
func (x *x11) postponeSuspend(s *Set) error {
	limit := time.Duration(s.suspendAfter.Load())
	if limit == 0 || x.uid != os.Getuid() || time.Since(x.clock.latest) < limit-suspendMargin {
		return nil
	}
	xproto.ForceScreenSaver(x.conn, xproto.ScreenSaverReset)
	xproto.ForceScreenSaver(x.conn, xproto.ScreenSaverActive)
	earliest, latest, err := bracket(x.idleTime)
	if err == nil {
		x.clock.wasReset(earliest, latest)
	}
	return err
}

// connect tries each cookie, and then none. The socket closes when ctx ends.
func (x *x11) connect(ctx context.Context, f *feed) (*xgb.Conn, error) {
	number := f.place[1:]
	path := x.path(x11Sockets + "/X" + number)
	var refusal error
	for _, cookie := range append(x.cookies(x.uid, number), nil) {
		socket, err := dial(f, path)
		if err != nil {
			// The abstract socket still serves where /tmp is private.
			var second error
			if socket, second = dial(f, "@"+path); second != nil {
				return nil, err
			}
		}
		context.AfterFunc(ctx, func() { _ = socket.Close() })
		conn, err := xgb.NewConnNet(&x11Socket{Conn: socket, cookie: cookie, onInput: x.noteInput})
		if err == nil {
			return conn, nil
		}
		refusal = err
		_ = socket.Close()
	}
	return nil, broken("set XAUTHORITY, or run sublet as that session's user",
		"display %s does not let sublet in: %s", f.place, strings.TrimSpace(refusal.Error()))
}

func (x *x11) noteInput() {
	x.heard.Store(new(time.Now()))
	notify(x.rung)
}

// prepare refuses a server whose idle time is missing or misleading.
func (x *x11) prepare(f *feed, conn *xgb.Conn) error {
	xwayland, err := isXwayland(conn)
	if err != nil {
		return err
	}
	f.set.update(func() {
		known := &f.set.topology
		known.xwayland = slices.DeleteFunc(known.xwayland, func(display string) bool { return display == f.place })
		if xwayland {
			known.xwayland = append(known.xwayland, f.place)
		}
	})
	if xwayland {
		return absent("display %s: %s", f.place, xwaylandLimit)
	}
	if ok, err := useExtension(conn, screenSaverName); ok || err != nil {
		return err
	}
	return broken("enable that extension in the X server", "display %s has no %s extension", f.place, screenSaverName)
}

// isXwayland knows it by its extension, or before release 23.1 by the names of
// its outputs.
func isXwayland(conn *xgb.Conn) (bool, error) {
	if marked, err := useExtension(conn, "XWAYLAND"); marked || err != nil {
		return marked, err
	}
	if ok, err := useExtension(conn, "RANDR"); !ok {
		return false, err
	}
	screen, err := randr.GetScreenResourcesCurrent(conn, xproto.Setup(conn).Roots[0].Root).Reply()
	if err != nil || len(screen.Outputs) == 0 {
		return false, err
	}
	output, err := randr.GetOutputInfo(conn, screen.Outputs[0], screen.ConfigTimestamp).Reply()
	return err == nil && strings.HasPrefix(string(output.Name), "XWAYLAND"), err
}

// useExtension does the work of the library's Init functions without their
// writes to its global tables, which would race with other connections.
func useExtension(conn *xgb.Conn, name string) (present bool, err error) {
	reply, err := xproto.QueryExtension(conn, uint16(len(name)), name).Reply()
	if err != nil || !reply.Present {
		return false, err
	}
	conn.ExtLock.Lock()
	defer conn.ExtLock.Unlock()
	conn.Extensions[name] = reply.MajorOpcode
	return true, nil
}

// discardEvents keeps the queue from filling: every client is sent an event
// whenever the keyboard's mapping changes.
func discardEvents(conn *xgb.Conn) {
	for {
		if event, err := conn.WaitForEvent(); event == nil && err == nil {
			return
		}
	}
}
