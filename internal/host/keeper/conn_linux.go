package keeper

import (
	"errors"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// writeTimeout bounds a write to a peer that has stopped reading.
const writeTimeout = time.Second

// unixConn passes files as SCM_RIGHTS; see unix(7).
type unixConn struct {
	*net.UnixConn
	// files have arrived and not been taken.
	files []*os.File
}

func (c *unixConn) write(text []byte, files []*os.File) error {
	var rights []byte
	if len(files) > 0 {
		fds := make([]int, len(files))
		for i, f := range files {
			fds[i] = int(f.Fd())
		}
		rights = unix.UnixRights(fds...)
	}
	for len(text) > 0 {
		_ = c.SetWriteDeadline(time.Now().Add(writeTimeout))
		n, _, err := c.WriteMsgUnix(text, rights, nil)
		// A deadline also passes while this process is itself stopped.
		if err != nil && (!errors.Is(err, os.ErrDeadlineExceeded) || !c.ready(unix.POLLOUT)) {
			return err
		}
		if n > 0 {
			text, rights = text[n:], nil
		}
	}
	return nil
}

// Read keeps the files that come with the bytes.
func (c *unixConn) Read(p []byte) (int, error) {
	var control [64]byte
	n, controlN, _, _, err := c.ReadMsgUnix(p, control[:])
	messages, _ := unix.ParseSocketControlMessage(control[:controlN])
	for _, message := range messages {
		fds, _ := unix.ParseUnixRights(&message)
		for _, fd := range fds {
			c.files = append(c.files, os.NewFile(uintptr(fd), "stdio"))
		}
	}
	return max(n, 0), err
}

func (c *unixConn) takeFiles() []*os.File {
	files := c.files
	c.files = nil
	return files
}

func (c *unixConn) hungUp() bool { return c.ready(unix.POLLRDHUP | unix.POLLHUP) }

// ready reports whether the socket has one of the poll events now.
func (c *unixConn) ready(events int16) bool {
	return c.holds(func(fd int) bool {
		fds := []unix.PollFd{{Fd: int32(fd), Events: events}}
		_, err := unix.Poll(fds, 0)
		return err == nil && fds[0].Revents&events != 0
	})
}

func (c *unixConn) sameUser() bool {
	return c.holds(func(fd int) bool {
		peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
		return err == nil && int(peer.Uid) == os.Geteuid()
	})
}

// holds applies a test to the socket's descriptor. A closed socket fails it.
func (c *unixConn) holds(test func(fd int) bool) (ok bool) {
	if raw, err := c.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { ok = test(int(fd)) })
	}
	return ok
}
