// Package statefile reads and writes the small JSON files of a state folder. Each
// has a key "version", and is private to its user.
package statefile

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"sublet/internal/host/atomicfile"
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

// Write replaces a file whole, and makes its folder if need be.
func Write(path string, value any) error { return write(path, value, atomicfile.Write) }

// Create is Write for a file that must not exist yet, as atomicfile.Create is.
func Create(path string, value any) error { return write(path, value, atomicfile.Create) }

func write(path string, value any, publish func(string, fs.FileMode, func(*os.File) error) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return publish(path, 0o600, func(draft *os.File) error { return json.NewEncoder(draft).Encode(value) })
}
