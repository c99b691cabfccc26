package imageload

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// Folders are the absolute paths under which a source may lie. They come from the
// agent's own settings, since it may be root. With none, no path is a source.
type Folders []string

func (f Folders) check() error {
	for _, folder := range f {
		if !filepath.IsAbs(folder) {
			return fmt.Errorf("%q is not an absolute path, as a folder of image sources must be", folder)
		}
	}
	return nil
}

// locate splits a path into an allowed folder and the rest, by its text alone.
func (f Folders) locate(path string) (folder, rest string, err error) {
	for _, folder := range f {
		if rest, err := filepath.Rel(folder, path); err == nil && filepath.IsLocal(rest) {
			return folder, rest, nil
		}
	}
	return "", "", fmt.Errorf("%s is not under a folder that this agent's settings allow for image sources", path)
}

// open follows no link that is absolute or leaves the allowed folder, and does
// not wait for a named pipe's writer.
func (f Folders) open(path string) (*os.File, error) {
	folder, rest, err := f.locate(path)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	file, err := root.OpenFile(rest, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("in %s: %w", folder, err)
	}
	return file, nil
}
