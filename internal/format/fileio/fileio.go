// Package fileio opens the files that people give to sublet, which may be gzipped or
// standard input, and writes the files that they ask for.
package fileio

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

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
		return none, fmt.Errorf("cannot read %s: %w", path, WithoutPath(err))
	}
	defer file.Close()
	return parse(Source{path, file})
}

// Text returns the source as text, unpacked.
func (s Source) Text() (io.Reader, error) {
	unpacked, err := s.Unpacked()
	return text.NewReader(unpacked), err
}

// Unpacked returns the source's bytes, after gzip.
func (s Source) Unpacked() (io.Reader, error) {
	raw := bufio.NewReader(s.Reader)
	if magic, _ := raw.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		unpacked, err := gzip.NewReader(raw)
		if err != nil {
			return nil, fmt.Errorf("%s: the gzip header is damaged: %w", s.Name, err)
		}
		raw = bufio.NewReader(unpacked)
	}
	return &LimitedReader{raw, maxUnpacked, errTooLarge}, nil
}

// LimitedReader fails with Err once it has read Left bytes, where io.LimitedReader
// would report the end of the file.
type LimitedReader struct {
	io.Reader
	Left int64
	Err  error
}

func (b *LimitedReader) Read(p []byte) (int, error) {
	if b.Left <= 0 {
		return 0, b.Err
	}
	n, err := b.Reader.Read(p)
	b.Left -= int64(n)
	return n, err
}

// Write makes a file from what fill writes. A file that was there before is
// replaced only if everything succeeds.
func Write(path string, fill func(io.Writer) error) error {
	if err := write(path, fill); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, WithoutPath(err))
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

// WithoutPath strips the operation and path from an error, for a message that names
// the file itself.
func WithoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// ReadError words an error from reading a source, for a message that names the file.
func ReadError(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the compressed file is cut short")
	}
	return WithoutPath(err)
}

const maxJSONBytes = 1 << 20

// ReadJSON reads one small JSON value.
func ReadJSON[T any](source Source) (value T, err error) {
	data, err := source.start(maxJSONBytes + 1)
	if err != nil {
		return value, err
	}
	if len(data) > maxJSONBytes {
		return value, fmt.Errorf("%s: the file is larger than 1 MiB, which is the limit", source.Name)
	}
	err = json.Unmarshal(data, &value)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return value, fmt.Errorf("%s:%d: this is not JSON: %w", source.Name, 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	}
	if err != nil {
		return value, fmt.Errorf("%s: %w", source.Name, err)
	}
	return value, nil
}

// maxWordBytes is far more than any token, with the blank lines that an editor adds.
const maxWordBytes = 4096

// ReadWord reads a file that holds one word, such as a token. Space around it is
// dropped, and of a longer file only the start is returned.
func ReadWord(source Source) (string, error) {
	word, err := source.start(maxWordBytes)
	return strings.TrimSpace(string(word)), err
}

// start returns the source's text, up to a number of bytes.
func (s Source) start(limit int64) ([]byte, error) {
	text, err := s.Text()
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(text, limit))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Name, ReadError(err))
	}
	return data, nil
}
