package output

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Capturer copies a job's output to its log.
type Capturer struct {
	// Stream is for both of the job's output streams, which keeps them in order.
	Stream *os.File
	finish *os.File
	done   chan struct{}
}

// Capture begins to append to a log.
//
// The stream is a named pipe that is open for reading too. So if this process dies, the
// job gets no SIGPIPE, and waits once the pipe is full. Another call then goes on where
// this one stopped.
func Capture(log string, capBytes int64) (*Capturer, error) {
	stream, err := openFIFO(log + pipeSuffix)
	if err != nil {
		return nil, fmt.Errorf("begin the log %s: %w", log, err)
	}
	finished, finish, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stream.Close())
	}
	c := &Capturer{stream, finish, make(chan struct{})}
	go func() {
		defer close(c.done)
		defer finished.Close()
		w := newWriter(log, capBytes)
		defer w.close()
		pump(stream, finished, func(text []byte) bool {
			_ = w.append(text)
			return true
		})
	}()
	return c, nil
}

func openFIFO(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	if err := unix.Mkfifo(path, 0o600); err != nil && !errors.Is(err, unix.EEXIST) {
		return nil, err
	}
	// Package os would make the descriptor non-blocking, for the job too.
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

// Close returns once all that the job wrote is in the log. The job must have ended.
func (c *Capturer) Close() error {
	_, err := c.finish.Write([]byte{1})
	<-c.done
	return errors.Join(err, c.finish.Close(), c.Stream.Close(), os.Remove(c.Stream.Name()))
}

// pump delivers what comes from a pipe or a terminal, until deliver returns false or the
// last writer has gone. It also returns if it has run dry and finished holds a byte.
func pump(from, finished *os.File, deliver func([]byte) bool) {
	// The kernel looks in this order, so it misses nothing that was written before the byte.
	fds := []unix.PollFd{{Fd: int32(finished.Fd()), Events: unix.POLLIN}, {Fd: int32(from.Fd()), Events: unix.POLLIN}}
	buffer := make([]byte, 64<<10)
	for {
		_, err := unix.Poll(fds, -1)
		switch {
		case err != nil:
		case fds[1].Revents != 0:
			n, err := unix.Read(int(fds[1].Fd), buffer)
			if !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) && (n <= 0 || !deliver(buffer[:n])) {
				return
			}
		case fds[0].Revents&unix.POLLIN != 0:
			return
		default:
			// Nobody is left to send the byte.
			fds[0].Fd = -1
		}
	}
}
