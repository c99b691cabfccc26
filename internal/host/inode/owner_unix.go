//go:build unix

package inode

import (
	"io/fs"
	"syscall"
)

// Owner takes the results of os.Stat or os.Lstat, and returns the file's user. It
// reports false if the call failed.
func Owner(info fs.FileInfo, err error) (uid int, ok bool) {
	if err != nil {
		return 0, false
	}
	return int(info.Sys().(*syscall.Stat_t).Uid), true
}
