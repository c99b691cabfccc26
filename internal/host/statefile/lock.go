package statefile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// ErrLocked means that another process is the state folder's agent, or its hub.
var ErrLocked = errors.New("the state folder is in use")

func LockFolder(dir, name string) (unlock func(), err error) {
	if err := MakeFolder(dir); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, name))
	held, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("cannot lock the state folder: %w", err)
	}
	if !held {
		return nil, ErrLocked
	}
	return func() { _ = lock.Unlock() }, nil
}

func MakeFolder(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("cannot make the state folder: %w; choose another with --state-dir", err)
	}
	return nil
}
