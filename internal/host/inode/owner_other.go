//go:build !unix

package inode

import "io/fs"

// Owner reports false on this system.
func Owner(fs.FileInfo, error) (uid int, ok bool) { return 0, false }
