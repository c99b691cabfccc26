//go:build !linux

package folderowner

// Open changes no rights: only the Linux packages give the hub an account.
func Open[T any](_ string, open func() (T, error)) (T, error) { return open() }
