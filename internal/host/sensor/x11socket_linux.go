package sensor

import (
	"bytes"
	"io"
	"net"

	"github.com/jezek/xgb"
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
	// opened and greeted are set once the setup has been written, and read.
	opened, greeted bool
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
	if !c.greeted {
		head = head[:x11SetupReplySize]
	}
	if _, err := io.ReadFull(c.Conn, head); err != nil {
		return err
	}
	var words int64
	switch {
	case !c.greeted:
		c.greeted, words = true, int64(xgb.Get16(head[6:]))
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
	if c.opened {
		return c.Conn.Write(request)
	}
	c.opened = true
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
