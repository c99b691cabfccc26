// Package inode says whose a file is, and whether two paths lead to one file.
package inode

import "os"

// Same follows links. It is false if either file cannot be reached.
func Same(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}
