package keeper

import (
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// inheritedFolder is a keeper's link to its state folder. It follows a folder that is renamed.
var inheritedFolder = "/proc/self/fd/" + strconv.Itoa(folderFD)

// tryLock reports false if another has the lock.
func tryLock(file *os.File) (bool, error) {
	err := unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
	if errors.Is(err, unix.EAGAIN) {
		return false, nil
	}
	return err == nil, err
}

// closeInherited closes what sublet's own parent left open. Go marks all its
// own descriptors close-on-exec, which tells them apart.
func closeInherited() {
	unix.CloseOnExec(folderFD)
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > folderFD && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
}

// encodeFiles returns a control message that passes files as SCM_RIGHTS; see unix(7).
func encodeFiles(files []*os.File) []byte {
	if len(files) == 0 {
		return nil
	}
	fds := make([]int, len(files))
	for i, f := range files {
		fds[i] = int(f.Fd())
	}
	return unix.UnixRights(fds...)
}

func decodeFiles(control []byte) (files []*os.File) {
	messages, _ := unix.ParseSocketControlMessage(control)
	for _, message := range messages {
		fds, _ := unix.ParseUnixRights(&message)
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "stdio"))
		}
	}
	return files
}

// hungUp reports whether the peer has gone, also if some of its bytes are unread.
func (l *link) hungUp() bool { return l.ready(unix.POLLRDHUP | unix.POLLHUP) }

func (l *link) writable() bool { return l.ready(unix.POLLOUT) }

// ready reports whether the socket is open, and has one of the poll events now.
func (l *link) ready(events int16) (ok bool) {
	if raw, err := l.conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			fds := []unix.PollFd{{Fd: int32(fd), Events: events}}
			_, err := unix.Poll(fds, 0)
			ok = err == nil && fds[0].Revents&events != 0
		})
	}
	return ok
}
