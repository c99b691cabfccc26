package sensor

import (
	"time"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"
)

// The requests of the X Input and X Synchronization extensions that are used
// here. The library has a binding for neither.
const (
	xinputName         = "XInputExtension"
	xinputSelectEvents = 46
	xinputQueryVersion = 47

	syncName         = "SYNC"
	syncInitialize   = 0
	syncListCounters = 1
	syncQueryCounter = 5
)

// x11Input tells input from a mere reset of the idle time, which any client can
// ask for. Every device sends raw events, whoever has grabbed it. Only a pointer
// that is warped sends none, and that leaves the keyboard's own idle time alone.
type x11Input struct {
	conn *xgb.Conn
	root xproto.Window
	// keyboard is the core keyboard's idle counter. It is 0 if the server lacks
	// that or raw events, and every reset must then be taken for input.
	keyboard  uint32
	listening bool
}

func newX11Input(conn *xgb.Conn, root xproto.Window) *x11Input {
	in := &x11Input{conn: conn, root: root}
	hasInput, _ := useExtension(conn, xinputName)
	hasSync, _ := useExtension(conn, syncName)
	if !hasInput || !hasSync {
		return in
	}
	// From version 2.1, a grab does not keep raw events from other clients.
	const xinputVersion, syncVersion = 2 | 2<<16, 3 | 1<<8
	if reply, _ := in.request(xinputName, xinputQueryVersion, true, xinputVersion).Reply(); reply == nil || xgb.Get16(reply[10:]) < 1 {
		return in
	}
	_, _ = in.request(syncName, syncInitialize, true, syncVersion).Reply()
	counters, _ := in.request(syncName, syncListCounters, true).Reply()
	in.keyboard = findCounter(counters, "DEVICEIDLETIME 3")
	return in
}

// listen turns raw events on or off. It reports whether they were on already and
// still are, so that none has been missed.
func (in *x11Input) listen(on bool) (unbroken bool) {
	if in.keyboard == 0 || on == in.listening {
		return in.listening
	}
	// The bits are those of RawKeyPress to RawMotion, and of RawTouchBegin.
	var events uint32
	if on {
		events = 0x1f<<13 | 1<<22
	}
	const oneMask, allMasterDevices = 1, 1 | 1<<16
	in.listening = in.request(xinputName, xinputSelectEvents, false, uint32(in.root), oneMask, allMasterDevices, events).Check() == nil && on
	return false
}

// sparedKeyboard reports whether the keyboard has been idle since before a reset.
func (in *x11Input) sparedKeyboard(reset time.Time) bool {
	_, latest, err := bracket(func() (time.Duration, error) {
		reply, err := in.request(syncName, syncQueryCounter, true, in.keyboard).Reply()
		if reply == nil {
			return 0, errConnectionLost
		}
		return time.Duration(xgb.Get32(reply[12:])) * time.Millisecond, err
	})
	return err != nil || reset.Sub(latest) > rounding
}

func (in *x11Input) request(extension string, opcode byte, hasReply bool, words ...uint32) *xgb.Cookie {
	request := make([]byte, 4+4*len(words))
	request[0], request[1] = in.conn.Extensions[extension], opcode
	xgb.Put16(request[2:], uint16(1+len(words)))
	for i, word := range words {
		xgb.Put32(request[4+4*i:], word)
	}
	cookie := in.conn.NewCookie(true, hasReply)
	in.conn.NewRequest(request, cookie)
	return cookie
}

// findCounter searches a reply whose entries, after the header, are a counter, 8
// bytes of resolution, and a counted name padded to a whole word.
func findCounter(reply []byte, name string) uint32 {
	const fixed = 14
	for list := reply[min(x11PacketSize, len(reply)):]; len(list) >= fixed; {
		end := fixed + int(xgb.Get16(list[12:]))
		if xgb.Pad(end) > len(list) {
			break
		}
		if string(list[fixed:end]) == name {
			return xgb.Get32(list)
		}
		list = list[xgb.Pad(end):]
	}
	return 0
}
