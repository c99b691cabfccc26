package service

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// ClearLog empties the log of a folder's detached agent, which tells when the owner came and went.
func ClearLog(dir string) error {
	if err := os.Truncate(filepath.Join(dir, logFile), 0); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
