package imageload

import (
	"context"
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

	"sublet/internal/host/atomicfile"

	"github.com/gofrs/flock"
	"golang.org/x/sync/semaphore"
)

// Cache is the images of one driver on this machine. It is safe for concurrent
// use. Loads and erasures take turns; the lists wait for neither.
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
func (s *Cache) Close() error { return s.lock.Close() }

// Ready lists the images that are whole and verified, by name.
func (s *Cache) Ready() []Loaded {
	var ready []Loaded
	for _, r := range s.all() {
		if r.usable() {
			ready = append(ready, r.Loaded)
		}
	}
	return ready
}

// Unfinished lists the images that may take up room but are not ready: being
// loaded, interrupted, failed, or changed since. Load or Erase settles each.
func (s *Cache) Unfinished() []Image {
	var unfinished []Image
	for _, r := range s.all() {
		if !r.usable() {
			unfinished = append(unfinished, r.Image)
		}
	}
	return unfinished
}

// Load makes the image ready, and returns at once if it is. Another version under
// the same name is erased first, unless the driver refuses the new one. When ctx
// ends, the error wraps the context's, and a later Load takes up the work.
func (s *Cache) Load(ctx context.Context, image Image) (Loaded, error) {
	if err := image.Check(); err != nil {
		return Loaded{}, err
	}
	if err := s.turn.Acquire(ctx, 1); err != nil {
		return Loaded{}, err
	}
	defer s.turn.Release(1)
	loaded, err := s.load(ctx, image)
	if err != nil {
		return Loaded{}, fmt.Errorf("cannot load %s: %w", image.Name, err)
	}
	return loaded, nil
}

func (s *Cache) load(ctx context.Context, image Image) (Loaded, error) {
	old, known := s.find(image.Name)
	if old.Image == image && old.usable() {
		return old.Loaded, nil
	}
	if err := s.driver.Admit(image); err != nil {
		return Loaded{}, err
	}
	if known && old.Image != image {
		if err := s.erase(ctx, old); err != nil {
			return Loaded{}, fmt.Errorf("erasing its earlier version: %w", err)
		}
	}
	if err := s.save(record{Loaded: Loaded{Image: image}}); err != nil {
		return Loaded{}, err
	}
	path, err := s.driver.Load(ctx, image)
	if err != nil {
		return Loaded{}, err
	}
	done := record{Loaded: Loaded{image, path, time.Now().UTC()}, Ready: true}
	if done.File, err = stampOf(path); err != nil {
		return Loaded{}, err
	}
	return done.Loaded, s.save(done)
}

// Erase removes an image, ready or not. One that is not here is no error. If the
// driver fails, a ready image becomes unfinished. An unfinished one is forgotten,
// since a site's program may fail just because there is nothing to erase.
func (s *Cache) Erase(ctx context.Context, name string) error {
	if err := s.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.turn.Release(1)
	if r, known := s.find(name); known {
		if err := s.erase(ctx, r); err != nil {
			return fmt.Errorf("cannot erase %s: %w", name, err)
		}
	}
	return nil
}

// erase withdraws the record by removing it, which works on a full disk too. It
// then tries to leave word that there may be something to clear up.
func (s *Cache) erase(ctx context.Context, r record) error {
	if err := s.forget(r.Name); err != nil {
		return err
	}
	_ = s.save(record{Loaded: Loaded{Image: r.Image}})
	err := s.driver.Erase(ctx, r.Image)
	if err != nil && (r.Ready || ctx.Err() != nil) {
		return err
	}
	return errors.Join(err, s.forget(r.Name))
}

func (s *Cache) all() []record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.records), func(a, b record) int { return strings.Compare(a.Name, b.Name) })
}

func (s *Cache) find(name string) (record, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, known := s.records[name]
	return r, known
}

func (s *Cache) save(r record) error {
	if err := writeRecord(s.dir, r); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records[r.Name] = r
	return nil
}

func (s *Cache) forget(name string) error {
	if err := remove(recordPath(s.dir, name)); err != nil {
		return err
	}
	s.mu.Lock()
	delete(s.records, name)
	s.mu.Unlock()
	return atomicfile.SyncFolder(s.dir)
}

// remove takes a file that has already gone for a success.
func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
