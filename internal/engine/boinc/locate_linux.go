package boinc

import (
	"os"
	"path/filepath"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// runsIn reports whether dir is the client's data folder, which a client makes
// its working directory. One that belongs to neither the folder's owner nor
// root is not believed. Where the directory is hidden, the owner has to do.
func runsIn(pid int, dir string) bool {
	user, ok := realUser(pid)
	var folder unix.Stat_t
	if !ok || unix.Stat(dir, &folder) != nil {
		return false
	}
	if cwd := workingDir(pid); cwd != "" {
		return sameFile(cwd, dir) && (user == uint64(folder.Uid) || user == 0 || user == uint64(os.Geteuid()))
	}
	_, err := os.Lstat(filepath.Join(dir, passwordName))
	return user == uint64(folder.Uid) && !os.IsNotExist(err)
}

// realUser is who started a process, also if its program is set-user-ID.
func realUser(pid int) (uid uint64, ok bool) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return 0, false
	}
	status, err := proc.NewStatus()
	return status.UIDs[0], err == nil
}

// ownerOf does not follow a link.
func ownerOf(path string) (uid uint64, ok bool) {
	var file unix.Stat_t
	err := unix.Lstat(path, &file)
	return uint64(file.Uid), err == nil
}
