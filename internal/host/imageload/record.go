package imageload

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"sublet/internal/host/statefile"
)

const recordVersion = 1

// Loaded is an image that is ready.
type Loaded struct {
	Image
	// Path is the image's file, for warming. The command driver has none.
	Path string `json:"path,omitempty"`
	// At is when it was verified.
	At time.Time `json:"loaded_at,omitzero"`
}

// record is what is known of one image. It is written before a driver touches the
// image, and again, as ready, once the driver has verified it.
type record struct {
	Version int `json:"version"`
	Loaded
	Ready bool `json:"ready"`
	// File is the image's file as it was when it was verified.
	File stamp `json:"file,omitzero"`
}

type stamp struct {
	Size     int64 `json:"size_bytes"`
	Modified int64 `json:"modified_ns"`
}

func stampOf(path string) (stamp, error) {
	if path == "" {
		return stamp{}, nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return stamp{}, err
	}
	return stamp{info.Size(), info.ModTime().UnixNano()}, nil
}

// usable is false once someone has removed the file, or written to it.
func (r record) usable() bool {
	now, err := stampOf(r.Path)
	return r.Ready && err == nil && now == r.File
}

func recordPath(dir, name string) string { return filepath.Join(dir, fileName(name)+".json") }

// readRecords passes over a damaged record, whose image is then loaded again.
func readRecords(dir string) (map[string]record, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	records := map[string]record{}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if filepath.Ext(path) != ".json" {
			continue
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		var r record
		err = json.Unmarshal(text, &r)
		if r.Version > recordVersion {
			return nil, fmt.Errorf("%s has version %d, and this sublet reads version %d; upgrade sublet, or remove the file", path, r.Version, recordVersion)
		}
		if err == nil && r.Version == recordVersion && r.Check() == nil && path == recordPath(dir, r.Name) {
			records[r.Name] = r
		}
	}
	return records, nil
}

func writeRecord(dir string, r record) error {
	r.Version = recordVersion
	return statefile.Write(recordPath(dir, r.Name), r)
}
