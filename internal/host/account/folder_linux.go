package account

import "golang.org/x/sys/unix"

// OnlyRootWrites reports whether a folder is root's, and nobody else may write to it.
func OnlyRootWrites(dir string) bool {
	var stat unix.Stat_t
	return unix.Stat(dir, &stat) == nil && stat.Uid == 0 && stat.Mode&0o022 == 0
}
