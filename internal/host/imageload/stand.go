package imageload

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
)

// Stand is a shelf that holds one copy of one image at a time. A ticket names the
// copy, so that one which has been used is never taken for a fresh one, even after
// a crash. Only one Put may be under way at a time.
type Stand struct {
	*Shelf
	ticketFile string
}

// OpenStand is Open for a stand.
func OpenStand(dir string, driver Driver) (*Stand, error) {
	shelf, err := Open(dir, driver)
	if err != nil {
		return nil, err
	}
	return &Stand{shelf, filepath.Join(shelf.dir, ".ticket")}, nil
}

// ticket is empty if there is none to be read, which leads to a fresh copy.
func (s *Stand) ticket() string {
	text, _ := os.ReadFile(s.ticketFile)
	return string(text)
}

// Holding returns the copy that is ready, with its ticket. With none, the ticket is
// empty. A copy that is in use may have been written to since it was verified.
func (s *Stand) Holding(inUse bool) (ticket string, loaded Loaded) {
	if ticket, records := s.ticket(), s.all(); ticket != "" && len(records) == 1 {
		r := records[0]
		if _, missing := stampOf(r.Path); r.usable() || inUse && r.Ready && missing == nil {
			return ticket, r.Loaded
		}
	}
	return "", Loaded{}
}

// Put leaves the stand with just the copy that the ticket names, or with nothing if
// that is empty. It takes up an interrupted Put of the same ticket.
func (s *Stand) Put(ctx context.Context, ticket string, image Image) (Loaded, error) {
	others := slices.ContainsFunc(s.all(), func(r record) bool { return r.Image != image })
	if ticket == "" || ticket != s.ticket() || others {
		if err := s.clear(ctx); err != nil || ticket == "" {
			return Loaded{}, err
		}
		if err := os.WriteFile(s.ticketFile, []byte(ticket), 0o644); err != nil {
			return Loaded{}, err
		}
	}
	return s.Load(ctx, image)
}

// Begun reports whether Put has been at work on the ticket's copy.
func (s *Stand) Begun(ticket string) bool { return ticket != "" && ticket == s.ticket() }

// clear withdraws the ticket first, so that nothing half erased is held under it. An image
// that was ready may have been used, so nothing else is loaded until it is erased. With an
// unfinished one, the site's program may fail just because there is nothing to erase.
func (s *Stand) clear(ctx context.Context) error {
	if err := remove(s.ticketFile); err != nil {
		return err
	}
	for _, r := range s.all() {
		switch err := s.Erase(ctx, r.Name); {
		case err != nil && ctx.Err() != nil:
			return err
		case err != nil && r.Ready:
			return errors.Join(err, s.note(r))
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
