//go:build !linux

package account

// OnlyRootWrites reports false on this system.
func OnlyRootWrites(string) bool { return false }
