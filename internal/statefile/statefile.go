// Package statefile reads and writes the small JSON files of a state folder. Each
// has a key "version", and is private to its user.
package statefile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// Read decodes a file, and refuses one of another version.
func Read(path string, version int, value any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var head struct{ Version int }
	if err := json.Unmarshal(text, &head); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	if head.Version != version {
		return fmt.Errorf("%s has version %d, and this sublet reads version %d", path, head.Version, version)
	}
	if err := json.Unmarshal(text, value); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

// Write replaces a file whole, even across a loss of power.
func Write(path string, value any) error { return write(path, value, Rename) }

// Create is Write for a file that must not exist yet. Of several callers, also on
// different machines, one succeeds, and the rest fail with fs.ErrExist.
func Create(path string, value any) error { return write(path, value, renameIfAbsent) }

func renameIfAbsent(from, to string) error {
	err := os.Link(from, to)
	if err == nil {
		return SyncFolder(filepath.Dir(to))
	}
	if errors.Is(err, fs.ErrExist) {
		return err
	}
	// On a file system with no hard links, the file is empty for a moment.
	file, err := os.OpenFile(to, os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), Rename(from, to))
}

func write(path string, value any, publish func(from, to string) error) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, ".new-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(json.NewEncoder(file).Encode(value), file.Sync(), file.Close()); err != nil {
		return err
	}
	return publish(file.Name(), path)
}

// Rename returns once the new name is on the disk.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return SyncFolder(filepath.Dir(to))
}

// SyncFolder puts a folder's names on the disk. It does nothing on Windows, which cannot.
func SyncFolder(dir string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
