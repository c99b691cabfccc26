package queue

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

const (
	// LogsFolder, in the state folder, holds each job's log.
	LogsFolder = "logs"
	// logPart bounds how much of a log one reply holds.
	logPart = 1 << 20
)

// LogPath returns where a job's output and errors go.
func (s *Store) LogPath(id ID) string { return filepath.Join(s.dir, LogsFolder, id.String()+".log") }

// readLog returns the part of a log that follows an offset, and the offset after it.
func (s *Store) readLog(id ID, offset int64) ([]byte, int64, error) {
	file, err := os.Open(s.LogPath(id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, offset, nil
	} else if err != nil {
		return nil, offset, err
	}
	defer file.Close()
	part, err := io.ReadAll(io.NewSectionReader(file, offset, logPart))
	return part, offset + int64(len(part)), err
}

func (s *Store) removeLog(id ID) error { return os.RemoveAll(s.LogPath(id)) }
