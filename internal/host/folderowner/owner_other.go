//go:build !linux

package folderowner

// Do changes no rights: only the Linux packages give the hub an account.
func Do(_ string, do func() error) error { return do() }
