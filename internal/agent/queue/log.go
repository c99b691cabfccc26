package queue

import (
	"errors"
	"path/filepath"

	"sublet/internal/host/guest/output"
)

const (
	// LogsFolder is in the state folder, and holds each job's log.
	LogsFolder = "logs"
	// logPartBytes is about the most of a log that one reply holds.
	logPartBytes = 1 << 20
)

// LogPath returns where a job's output and errors go.
func (s *Store) LogPath(id ID) string { return filepath.Join(s.dir, LogsFolder, id.String()+".log") }

// logPart takes writes until it is as long as a reply should be.
type logPart []byte

var errPartFull = errors.New("the part is full")

func (p *logPart) Write(text []byte) (int, error) {
	if len(*p) >= logPartBytes {
		return 0, errPartFull
	}
	*p = append(*p, text...)
	return len(text), nil
}

// readLog returns the part of a log that follows an offset, and the offset after it.
func (s *Store) readLog(id ID, offset int64) ([]byte, int64, error) {
	var part logPart
	reader := output.NewReaderAt(s.LogPath(id), offset)
	_, err := reader.WriteTo(&part)
	if errors.Is(err, errPartFull) {
		err = nil
	}
	return part, reader.Offset(), err
}
