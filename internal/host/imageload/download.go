package imageload

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"strings"
	"time"
)

const (
	chunk = 256 << 10
	// syncEvery bounds the writing that is left to the kernel when the owner
	// returns, and the last flush, which cannot be interrupted.
	syncEvery = 16 << 20
	// maxTries is how many connections one load may use.
	maxTries = 20
)

// ErrMismatch is wrapped by the error for a source whose size or checksum is not
// the catalogue's. Trying again will not help until one of them changes.
var ErrMismatch = errors.New("the source is not what the catalogue describes")

// download is a partial file, with the hash of what it holds.
type download struct {
	image Image
	from  source
	// limit is the most that the file may hold.
	limit int64
	stall time.Duration

	file *os.File
	hash hash.Hash
	held int64
	// spliced is set if the file holds bytes from more than one reading of the source.
	spliced bool
}

// fetch completes and verifies the file at path. It keeps what an interrupted
// fetch got, and removes what proved wrong.
func fetch(ctx context.Context, d download, path string) (err error) {
	if d.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o644); err != nil {
		return err
	}
	if err = d.hashPartial(ctx); err == nil {
		err = d.complete(ctx)
	}
	if err == nil {
		err = d.file.Sync()
	}
	if err = errors.Join(err, d.file.Close()); isWrong(err) {
		return errors.Join(err, remove(path))
	}
	return err
}

func isWrong(err error) bool { return errors.Is(err, ErrMismatch) || errors.Is(err, ErrQuota) }

// hashPartial hashes what an earlier fetch left.
func (d *download) hashPartial(ctx context.Context) error {
	d.hash = sha256.New()
	for ctx.Err() == nil {
		n, err := io.CopyN(d.hash, d.file, chunk)
		d.held += n
		switch {
		case d.held > d.limit:
			return d.restart()
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
	return ctx.Err()
}

func (d *download) restart() error {
	d.hash.Reset()
	d.held, d.spliced = 0, false
	return d.file.Truncate(0)
}

// complete connects again for as long as that gets it further. A source may have
// changed between two readings, so a spliced file that is wrong is fetched afresh.
func (d *download) complete(ctx context.Context) (err error) {
	if d.held > 0 && d.verify() == nil {
		return nil
	}
	afresh := false
	for range maxTries {
		before := d.held
		if err = d.extend(ctx); err == nil {
			err = d.verify()
		}
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case isWrong(err) && d.spliced && !afresh:
			afresh = true
			if err := d.restart(); err != nil {
				return err
			}
		case isWrong(err) || d.held <= before:
			return err
		}
	}
	return err
}

// extend reads the source once, to its end.
func (d *download) extend(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(d.stall, func() { cancel(fmt.Errorf("the source sent nothing for %v", d.stall)) })
	defer watchdog.Stop()
	body, start, err := d.from(ctx, d.held)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer body.Close()
	if d.spliced = start > 0; !d.spliced {
		if err := d.restart(); err != nil {
			return err
		}
	}
	for buffer := make([]byte, chunk); ctx.Err() == nil; watchdog.Reset(d.stall) {
		n, readErr := body.Read(buffer)
		watchdog.Stop()
		if err := d.add(buffer[:n]); err != nil || errors.Is(readErr, io.EOF) {
			return err
		}
		if readErr != nil {
			return cmp.Or(context.Cause(ctx), fmt.Errorf("reading the source: %w", readErr))
		}
	}
	return context.Cause(ctx)
}

func (d *download) add(bytes []byte) error {
	if d.held+int64(len(bytes)) > d.limit {
		if d.image.Size == 0 {
			return quotaError(d.limit)
		}
		return fmt.Errorf("%w: it has more than %d bytes", ErrMismatch, d.image.Size)
	}
	n, err := d.file.WriteAt(bytes, d.held)
	d.hash.Write(bytes[:n])
	d.held += int64(n)
	if err == nil && d.held%syncEvery < int64(n) {
		return d.file.Sync()
	}
	return err
}

func (d *download) verify() error {
	if d.image.Size > 0 && d.held != d.image.Size {
		return fmt.Errorf("%w: it has %d bytes, not %d", ErrMismatch, d.held, d.image.Size)
	}
	if sum := hex.EncodeToString(d.hash.Sum(nil)); !strings.EqualFold(sum, d.image.SHA256) {
		return fmt.Errorf("%w: its SHA-256 is %s, not %s", ErrMismatch, sum, d.image.SHA256)
	}
	return nil
}
