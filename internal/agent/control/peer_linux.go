package control

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// peerUser returns the effective user of the process that connected.
func peerUser(conn *net.UnixConn) (int, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var peer *unix.Ucred
	var askErr error
	err = raw.Control(func(fd uintptr) { peer, askErr = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	if err = errors.Join(err, askErr); err != nil {
		return 0, fmt.Errorf("cannot tell who is calling: %w", err)
	}
	return int(peer.Uid), nil
}

// openFolder needs no right to list the folder.
func openFolder(dir string) (*os.File, error) { return os.OpenFile(dir, unix.O_PATH, 0) }

// setSocketMode changes the very socket that was made. In a folder that another
// user can write to, its name may by now be a link to any file.
func setSocketMode(path string, mode fs.FileMode) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFSOCK || stat.Nlink != 1 {
		return errors.New("something replaced it")
	}
	return os.Chmod(fmt.Sprintf("/proc/self/fd/%d", fd), mode)
}
