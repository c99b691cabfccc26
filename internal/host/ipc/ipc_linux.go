package ipc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"sublet/internal/host/account"
	"sublet/internal/model/user"
)

// Peer returns the effective user of the process that connected.
func (c Conn) Peer() (user.ID, error) {
	raw, err := c.SyscallConn()
	if err != nil {
		return "", err
	}
	var peer *unix.Ucred
	var askErr error
	err = raw.Control(func(fd uintptr) { peer, askErr = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	if err = errors.Join(err, askErr); err != nil {
		return "", fmt.Errorf("cannot tell who is calling: %w", err)
	}
	return account.OfUID(int(peer.Uid)), nil
}

// withAddress calls use with the address of the socket at path. A path that is too
// long for an address is reached through a descriptor of its folder.
func withAddress[T any](path string, use func(address string) (T, error)) (T, error) {
	const maxAddress = 100
	// An address that begins with @ would be abstract, and no file; see unix(7).
	if len(path) <= maxAddress && !strings.HasPrefix(path, "@") {
		return use(path)
	}
	// O_PATH needs no right to list the folder.
	folder, err := os.OpenFile(filepath.Dir(path), unix.O_PATH, 0)
	if err != nil {
		var none T
		return none, err
	}
	defer folder.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), filepath.Base(path)))
}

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
