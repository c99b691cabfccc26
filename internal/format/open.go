// Package format reads and writes the files that sublet exchanges with people
// and other programs.
package format

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"sublet/internal/format/text"
	"sublet/internal/host/atomicfile"
)

// maxUnpacked bounds a file after decompression.
const maxUnpacked = 2 << 30

var errTooLarge = errors.New("the file unpacks to more than 2 GiB, which is the limit")

// Source is a named stream of bytes.
type Source struct {
	// Name is what errors call it.
	Name string
	io.Reader
}

// Read opens a path, or stdin for "-", and gives it to parse.
func Read[T any](path string, stdin io.Reader, parse func(Source) (T, error)) (T, error) {
	if path == "-" {
		return parse(Source{"standard input", stdin})
	}
	file, err := os.Open(path)
	if err != nil {
		var none T
		return none, fmt.Errorf("cannot read %s: %w", path, cause(err))
	}
	defer file.Close()
	return parse(Source{path, file})
}

// text returns the source as text, unpacked.
func (s Source) text() (io.Reader, error) {
	unpacked, err := s.unpacked()
	return text.NewReader(unpacked), err
}

// unpacked returns the source's bytes, after gzip.
func (s Source) unpacked() (io.Reader, error) {
	raw := bufio.NewReader(s.Reader)
	if magic, _ := raw.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		unpacked, err := gzip.NewReader(raw)
		if err != nil {
			return nil, fmt.Errorf("%s: the gzip header is damaged: %w", s.Name, err)
		}
		raw = bufio.NewReader(unpacked)
	}
	return &budgetReader{raw, maxUnpacked, errTooLarge}, nil
}

// budgetReader fails with its own error once it has read its budget.
type budgetReader struct {
	io.Reader
	left  int64
	spent error
}

func (b *budgetReader) Read(p []byte) (int, error) {
	if b.left <= 0 {
		return 0, b.spent
	}
	n, err := b.Reader.Read(p)
	b.left -= int64(n)
	return n, err
}

// Write makes a file from what fill writes. A file that was there before is
// replaced only if everything succeeds.
func Write(path string, fill func(io.Writer) error) error {
	if err := write(path, fill); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, cause(err))
	}
	return nil
}

func write(path string, fill func(io.Writer) error) error {
	fillBuffered := func(file *os.File) error {
		buffered := bufio.NewWriter(file)
		if err := fill(buffered); err != nil {
			return err
		}
		return buffered.Flush()
	}
	mode := fs.FileMode(0o644)
	if info, err := os.Lstat(path); err == nil {
		if !info.Mode().IsRegular() {
			// A link, a pipe or /dev/stdout is written through, not replaced.
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
			if err != nil {
				return err
			}
			return errors.Join(fillBuffered(file), file.Close())
		}
		mode = info.Mode().Perm()
	}
	return atomicfile.Write(path, mode, fillBuffered)
}

// cause strips the operation and path from an error, for a message that names
// the file itself.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
