package sensor

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"

	"github.com/jezek/xgb"
	"golang.org/x/sys/unix"
)

const (
	x11SetupHeaderSize = 12
	x11SetupReplySize  = 8
	x11PacketSize      = 32
	// Only these two kinds of packet can be longer than x11PacketSize.
	x11Reply, x11GenericEvent = 1, 35
)

// x11Socket does two things beneath the library that it has no way to do.
type x11Socket struct {
	net.Conn
	cookie  []byte
	onInput func()
	// setupSent and setupRead are set once the setup has been written, and read.
	setupSent, setupRead bool
	// packet is what the library has yet to read of the last packet.
	packet bytes.Buffer
}

// Read takes out the generic events, which the library cannot frame. Only raw
// input is ever selected, so each is input, unless it is a key of the firmware's.
func (c *x11Socket) Read(into []byte) (int, error) {
	for c.packet.Len() == 0 {
		if err := c.readPacket(); err != nil {
			return 0, err
		}
	}
	return c.packet.Read(into)
}

func (c *x11Socket) readPacket() error {
	head := make([]byte, x11PacketSize)
	if !c.setupRead {
		head = head[:x11SetupReplySize]
	}
	if _, err := io.ReadFull(c.Conn, head); err != nil {
		return err
	}
	var words int64
	switch {
	case !c.setupRead:
		c.setupRead, words = true, int64(xgb.Get16(head[6:]))
	case head[0] == x11Reply:
		words = int64(xgb.Get32(head[4:]))
	case head[0] == x11GenericEvent:
		if !isFirmwareEvent(head) {
			c.onInput()
		}
		_, err := io.CopyN(io.Discard, c.Conn, 4*int64(xgb.Get32(head[4:])))
		return err
	}
	c.packet.Write(head)
	if words == 0 {
		return nil
	}
	_, err := io.CopyN(&c.packet, c.Conn, 4*words)
	return err
}

// isFirmwareEvent knows, for one, the wake-up key that the kernel presses after a sleep.
// X's key codes are the kernel's, plus 8.
func isFirmwareEvent(head []byte) bool {
	const rawKeyPress, rawKeyRelease, offset = 13, 14, 8
	kind, code := xgb.Get16(head[8:]), xgb.Get32(head[16:])
	return (kind == rawKeyPress || kind == rawKeyRelease) && isFirmwareKey(uint16(code-offset))
}

// Write replaces the opening request with one that carries the cookie. The
// library looks only where this process's variables point, and a service has none.
func (c *x11Socket) Write(request []byte) (int, error) {
	if c.setupSent {
		return c.Conn.Write(request)
	}
	c.setupSent = true
	name := ""
	if c.cookie != nil {
		name = magicCookieName
	}
	setup := make([]byte, x11SetupHeaderSize+xgb.Pad(len(name)))
	copy(setup, request[:6]) // The byte order and the protocol's version.
	xgb.Put16(setup[6:], uint16(len(name)))
	xgb.Put16(setup[8:], uint16(len(c.cookie)))
	copy(setup[x11SetupHeaderSize:], name)
	_, err := c.Conn.Write(append(setup, c.cookie...))
	return len(request), err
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

// The address families of an authority file that can mean this machine.
const (
	familyLocal = 256
	familyWild  = 65535
)

// cookies returns what may open a display, from wherever startx, GDM, SDDM and
// LightDM keep a user's authority file.
func (m machine) cookies(uid int, number string) [][]byte {
	runtime := m.runtimeDir(uid)
	files := append(entries(runtime, "xauth_*"), runtime+"/gdm/Xauthority")
	files = append(files, entries(runtime, ".mutter-Xwaylandauth.*")...)
	if account, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		files = append(files, m.path(account.HomeDir+"/.Xauthority"))
	}
	files = append(files, entries(m.path("/tmp"), "xauth_*")...)
	files = slices.DeleteFunc(files, func(path string) bool { return ownerOf(path) != uid })
	if home := m.getenv("HOME"); home != "" {
		files = slices.Insert(files, 0, home+"/.Xauthority")
	}
	var cookies [][]byte
	for _, path := range slices.Insert(files, 0, m.getenv("XAUTHORITY")) {
		for _, cookie := range parseAuthority(readSmallFile(path), number) {
			if !slices.ContainsFunc(cookies, func(other []byte) bool { return bytes.Equal(cookie, other) }) {
				cookies = append(cookies, cookie)
			}
		}
	}
	return cookies
}

// parseAuthority returns this machine's cookies for a display number. An entry
// is a family and four counted strings: address, number, scheme and secret.
// Cookies under other host names come last: a shared home holds many, and a
// machine may have been renamed since the login.
func parseAuthority(file []byte, number string) [][]byte {
	host, _ := os.Hostname()
	var own, others [][]byte
	for len(file) >= 2 {
		family := binary.BigEndian.Uint16(file)
		file = file[2:]
		var fields [4][]byte
		for i := range fields {
			if len(file) < 2 || len(file)-2 < int(binary.BigEndian.Uint16(file)) {
				return append(own, others...)
			}
			end := 2 + int(binary.BigEndian.Uint16(file))
			fields[i], file = file[2:end], file[end:]
		}
		address, display, scheme, secret := string(fields[0]), string(fields[1]), string(fields[2]), fields[3]
		switch {
		case scheme != magicCookieName || len(secret) != magicCookieSize || (display != "" && display != number):
		case family == familyWild || (family == familyLocal && address == host):
			own = append(own, secret)
		case family == familyLocal && len(others) < 4:
			others = append(others, secret)
		}
	}
	return append(own, others...)
}

// readSmallFile reads a file that another user may have planted, so it neither
// waits on a pipe nor reads without end.
func readSmallFile(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, 1<<20))
	return text
}
