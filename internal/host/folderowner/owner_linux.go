// Package folderowner lets root work in a folder with the rights of its owner.
package folderowner

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// Open has root open something in a folder with the rights of the folder's owner, so that
// the files it makes there are that owner's. Other users keep their own rights. The change
// is to the whole process, until open returns.
func Open[T any](dir string, open func() (T, error)) (opened T, err error) {
	var folder syscall.Stat_t
	if foreign := os.Geteuid() == 0 && syscall.Stat(dir, &folder) == nil && folder.Uid != 0; !foreign {
		return open()
	}
	group := os.Getegid()
	err = errors.Join(syscall.Setegid(int(folder.Gid)), syscall.Seteuid(int(folder.Uid)))
	if err == nil {
		opened, err = open()
	} else {
		err = fmt.Errorf("cannot take on the rights of the owner of %s: %w", dir, err)
	}
	return opened, errors.Join(err, syscall.Seteuid(0), syscall.Setegid(group))
}
