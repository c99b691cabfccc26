package keeper

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"sublet/internal/host/self"
)

// unixDirectory is an open folder.
type unixDirectory struct{ *os.File }

func openDirectory(path string) (directory, error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	return unixDirectory{dir}, err
}

// path names a file through the descriptor, which keeps it within the 108 bytes
// that a socket's address may have.
func (d unixDirectory) path(name string) string {
	return fmt.Sprintf("/proc/self/fd/%d/%s", d.Fd(), name)
}

func (d unixDirectory) create(name string) (*os.File, error) {
	return os.OpenFile(d.path(name), os.O_RDWR|os.O_CREATE, 0o600)
}

func (unixDirectory) lock(file *os.File) error {
	err := unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
	if errors.Is(err, unix.EAGAIN) {
		return ErrBusy
	}
	return err
}

func (d unixDirectory) listen(name string) (*os.File, error) {
	_ = os.Remove(d.path(name))
	l, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: d.path(name)})
	if err != nil {
		return nil, err
	}
	l.SetUnlinkOnClose(false)
	defer l.Close()
	if err := os.Chmod(d.path(name), 0o600); err != nil {
		return nil, err
	}
	return l.File()
}

func (d unixDirectory) dial(name string) (conn, error) {
	c, err := net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: d.path(name)})
	return &unixConn{UnixConn: c}, err
}

func (d unixDirectory) spawn(role string, socket *os.File) error {
	cmd := self.Command(role)
	cmd.ExtraFiles = []*os.File{socket, d.File}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }()
	return nil
}

// unixListener is the socket that a keeper inherits.
type unixListener struct {
	socket *net.UnixListener
	name   string
	// inode is that of the socket's file in the state folder, or 0 once it is removed.
	inode uint64
}

func inheritListener(name string) (listener, error) {
	closeInherited()
	file := os.NewFile(listenerFD, name)
	defer file.Close()
	inherited, err := net.FileListener(file)
	socket, ok := inherited.(*net.UnixListener)
	if !ok {
		return nil, errors.Join(errors.New("only sublet itself can start a keeper"), err)
	}
	return &unixListener{socket, name, inodeOf(name)}, nil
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

// inodeOf returns 0 if the state folder has no such file.
func inodeOf(name string) uint64 {
	var st unix.Stat_t
	if unix.Fstatat(folderFD, name, &st, 0) != nil {
		return 0
	}
	return st.Ino
}

func (l *unixListener) accept() (conn, error) {
	c, err := l.socket.AcceptUnix()
	return &unixConn{UnixConn: c}, err
}

func (l *unixListener) reachable() bool {
	return l.inode != 0 && inodeOf(l.name) == l.inode && !l.unmounted()
}

// unmounted reports whether the state folder can be reached only through the
// keeper's descriptor. The link under /proc follows a folder that is renamed.
func (l *unixListener) unmounted() bool {
	path, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(folderFD))
	return err == nil && errors.Is(unix.Access(path+"/"+l.name, unix.F_OK), unix.ENOENT)
}

func (l *unixListener) remove() {
	if l.reachable() {
		_ = unix.Unlinkat(folderFD, l.name, 0)
	}
	l.inode = 0
}
