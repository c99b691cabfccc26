package imageload

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
)

// Slot is a cache that holds one copy of one image at a time. An order id names the
// copy, so that one which has been used is never taken for a fresh one, even after
// a crash. Only one Put may be under way at a time.
type Slot struct {
	*Cache
	orderFile string
}

// OpenSlot is Open for a slot.
func OpenSlot(dir string, driver Driver) (*Slot, error) {
	cache, err := Open(dir, driver)
	if err != nil {
		return nil, err
	}
	return &Slot{cache, filepath.Join(cache.dir, ".ticket")}, nil
}

// orderID is empty if there is none to be read, which leads to a fresh copy.
func (s *Slot) orderID() string {
	text, _ := os.ReadFile(s.orderFile)
	return string(text)
}

// Holding returns the copy that is ready, with its order id. With none, the order id is
// empty. A copy that is in use may have been written to since it was verified.
func (s *Slot) Holding(inUse bool) (orderID string, loaded Loaded) {
	if orderID, records := s.orderID(), s.all(); orderID != "" && len(records) == 1 {
		r := records[0]
		if _, missing := stampOf(r.Path); r.usable() || inUse && r.Ready && missing == nil {
			return orderID, r.Loaded
		}
	}
	return "", Loaded{}
}

// Put leaves the slot with just the copy that the order id names, or with nothing if
// that is empty. It takes up an interrupted Put of the same order id.
func (s *Slot) Put(ctx context.Context, orderID string, image Image) (Loaded, error) {
	others := slices.ContainsFunc(s.all(), func(r record) bool { return r.Image != image })
	if orderID == "" || orderID != s.orderID() || others {
		if err := s.clear(ctx); err != nil || orderID == "" {
			return Loaded{}, err
		}
		if err := os.WriteFile(s.orderFile, []byte(orderID), 0o644); err != nil {
			return Loaded{}, err
		}
	}
	return s.Load(ctx, image)
}

// Begun reports whether Put has been at work on the order id's copy.
func (s *Slot) Begun(orderID string) bool { return orderID != "" && orderID == s.orderID() }

// clear withdraws the order id first, so that nothing half erased is held under it. An image
// that was ready may have been used, so nothing else is loaded until it is erased. With an
// unfinished one, the site's program may fail just because there is nothing to erase.
func (s *Slot) clear(ctx context.Context) error {
	if err := remove(s.orderFile); err != nil {
		return err
	}
	for _, r := range s.all() {
		switch err := s.Erase(ctx, r.Name); {
		case err != nil && ctx.Err() != nil:
			return err
		case err != nil && r.Ready:
			return errors.Join(err, s.save(r))
		}
	}
	return nil
}

// Warm reads up to so many bytes of a file into the page cache.
func Warm(ctx context.Context, path string, most int64) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	from, buffer := io.LimitReader(file, most), make([]byte, chunk)
	for err == nil {
		if err = ctx.Err(); err == nil {
			_, err = from.Read(buffer)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
