package imageload

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/semaphore"

	"sublet/internal/host/atomicfile"
	"sublet/internal/host/statefile"
)

// Cache is the images of one driver on this machine. It is safe for concurrent
// use. Loads and erasures take turns; reading the records waits for neither.
type Cache struct {
	dir    string
	driver Driver
	lock   *flock.Flock
	turn   *semaphore.Weighted

	mu      sync.Mutex
	records map[string]record
}

// Open reads the driver's records under dir, and keeps other processes from them
// until Close.
func Open(dir string, driver Driver) (*Cache, error) {
	dir = filepath.Join(dir, driver.Name()+"-records")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, ".lock"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("another sublet is using the images in %s", dir)
	}
	records, err := readRecords(dir)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return &Cache{dir: dir, driver: driver, lock: lock, turn: semaphore.NewWeighted(1), records: records}, nil
}

// Close leaves the images as they are. No load or erasure may be under way.
func (c *Cache) Close() error { return c.lock.Close() }

// Load makes the image ready, and returns at once if it is. Another version under
// the same name is erased first, unless the driver refuses the new one. When ctx
// ends, the error wraps the context's, and a later Load takes up the work.
func (c *Cache) Load(ctx context.Context, image Image) (Loaded, error) {
	if err := image.Check(); err != nil {
		return Loaded{}, err
	}
	if err := c.turn.Acquire(ctx, 1); err != nil {
		return Loaded{}, err
	}
	defer c.turn.Release(1)
	loaded, err := c.load(ctx, image)
	if err != nil {
		return Loaded{}, fmt.Errorf("cannot load %s: %w", image.Name, err)
	}
	return loaded, nil
}

func (c *Cache) load(ctx context.Context, image Image) (Loaded, error) {
	old, known := c.find(image.Name)
	if old.Image == image && old.usable() {
		return old.Loaded, nil
	}
	if err := c.driver.Admit(image); err != nil {
		return Loaded{}, err
	}
	if known && old.Image != image {
		if err := c.erase(ctx, old); err != nil {
			return Loaded{}, fmt.Errorf("erasing its earlier version: %w", err)
		}
	}
	if err := c.save(record{Loaded: Loaded{Image: image}}); err != nil {
		return Loaded{}, err
	}
	path, err := c.driver.Load(ctx, image)
	if err != nil {
		return Loaded{}, err
	}
	done := record{Loaded: Loaded{image, path, time.Now().UTC()}, Ready: true}
	if done.File, err = stampOf(path); err != nil {
		return Loaded{}, err
	}
	return done.Loaded, c.save(done)
}

// Erase removes an image, ready or not. One that is not here is no error. If the
// driver fails, a ready image becomes unfinished. An unfinished one is forgotten,
// since a site's program may fail just because there is nothing to erase.
func (c *Cache) Erase(ctx context.Context, name string) error {
	if err := c.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.turn.Release(1)
	if r, known := c.find(name); known {
		if err := c.erase(ctx, r); err != nil {
			return fmt.Errorf("cannot erase %s: %w", name, err)
		}
	}
	return nil
}

// erase withdraws the record by removing it, which works on a full disk too. It
// then tries to leave word that there may be something to clear up.
func (c *Cache) erase(ctx context.Context, r record) error {
	if err := c.forget(r.Name); err != nil {
		return err
	}
	_ = c.save(record{Loaded: Loaded{Image: r.Image}})
	err := c.driver.Erase(ctx, r.Image)
	if err != nil && (r.Ready || ctx.Err() != nil) {
		return err
	}
	return errors.Join(err, c.forget(r.Name))
}

func (c *Cache) all() []record {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(maps.Values(c.records), func(a, b record) int { return strings.Compare(a.Name, b.Name) })
}

func (c *Cache) find(name string) (record, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r, known := c.records[name]
	return r, known
}

func (c *Cache) save(r record) error {
	r.Version = recordVersion
	if err := statefile.Write(recordPath(c.dir, r.Name), r); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.records[r.Name] = r
	return nil
}

func (c *Cache) forget(name string) error {
	if err := remove(recordPath(c.dir, name)); err != nil {
		return err
	}
	c.mu.Lock()
	delete(c.records, name)
	c.mu.Unlock()
	return atomicfile.SyncFolder(c.dir)
}

// remove takes a file that has already gone for a success.
func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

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
