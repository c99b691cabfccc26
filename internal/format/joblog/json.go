package joblog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"sublet/internal/format/fileio"
	"sublet/internal/format/table"
)

// maxJSONValue bounds a value that is held whole, such as a job's script.
const maxJSONValue = 16 << 20

var errJSONValue = errors.New("one value is larger than 16 MiB, which is the limit")

// jsonStream goes through a JSON document of any size, and holds one value at a
// time.
type jsonStream struct {
	*json.Decoder
	in    *table.Input
	limit *fileio.LimitedReader
	lines *lineCounter
}

// newJSONStream begins at the first line that opens an object or a list, which
// passes over a prompt or a warning that was saved with the output.
func newJSONStream(in *table.Input) *jsonStream {
	lines := &lineCounter{Reader: in}
	// These bytes are in the head, so reading them cannot fail.
	_, _ = io.CopyN(io.Discard, lines, int64(max(0, jsonStart(in.Head))))
	limit := &fileio.LimitedReader{Reader: lines, Left: maxJSONValue, Err: errJSONValue}
	return &jsonStream{json.NewDecoder(limit), in, limit, lines}
}

// jsonStart returns where the JSON in head begins, or -1.
func jsonStart(head string) int {
	at := 0
	for line := range strings.Lines(head) {
		rest := strings.TrimLeft(line, " \t\r\n[]")
		if strings.TrimSpace(line) != "" && (rest == "" || rest[0] == '{') {
			return at
		}
		at += len(line)
	}
	return -1
}

// hasJSONKey reports whether the input begins as JSON with one of these keys.
func hasJSONKey(in *table.Input, keys ...string) bool {
	return jsonStart(in.Head) >= 0 && slices.ContainsFunc(keys, func(key string) bool { return strings.Contains(in.Head, `"`+key+`"`) })
}

// lineCounter counts the lines that are read through it, or written to it.
type lineCounter struct {
	io.Reader
	count int
}

func (c *lineCounter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.count += bytes.Count(p[:n], []byte("\n"))
	return n, err
}

func (c *lineCounter) Write(p []byte) (int, error) {
	c.count += bytes.Count(p, []byte("\n"))
	return len(p), nil
}

// line returns the number of the line that the stream has reached.
func (w *jsonStream) line() int {
	var ahead lineCounter
	_, _ = io.Copy(&ahead, w.Buffered())
	return 1 + w.lines.count - ahead.count
}

// fail puts the file and the line before an error.
func (w *jsonStream) fail(err error) error {
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("the value that begins here is not JSON: %w", err)
	} else if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the file is cut short; export it again")
	}
	return w.in.At(w.line(), fileio.WithoutPath(err))
}

func (w *jsonStream) value(into any) error {
	w.limit.Left = maxJSONValue
	err := w.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be a JSON %s", cmp.Or(wrong.Field, "the value that ends here"), wrong.Value)
	}
	return err
}

type skippedJSON struct{}

func (skippedJSON) UnmarshalJSON([]byte) error { return nil }

// peek returns the first byte of the next value, or 0 at the end of the file.
func (w *jsonStream) peek() byte {
	w.limit.Left = maxJSONValue
	w.More()
	var next [1]byte
	for ahead := w.Buffered(); ; {
		if n, _ := ahead.Read(next[:]); n == 0 {
			return 0
		}
		if next[0] > ' ' {
			return next[0]
		}
	}
}

// documents reads each value at the top of the file, since exports are often joined
// end to end. It calls element before each element of a list, and other before any
// other value.
func (w *jsonStream) documents(element, other func() error) (err error) {
	for first := w.peek(); first != 0; first = w.peek() {
		if first == '[' {
			err = w.list(element)
		} else {
			err = other()
		}
		if err != nil {
			return err
		}
	}
	if _, err := w.Token(); !errors.Is(err, io.EOF) {
		return cmp.Or(err, errors.New("the JSON cannot be read to its end"))
	}
	return nil
}

// list calls read before each element of a list. A null is an empty list.
func (w *jsonStream) list(read func() error) error { return w.within('[', read) }

// object calls read before the value of each key.
func (w *jsonStream) object(read func(key string) error) error {
	return w.within('{', func() error {
		token, err := w.Token()
		if err != nil {
			return err
		}
		key, _ := token.(string)
		return read(key)
	})
}

func (w *jsonStream) within(open json.Delim, read func() error) error {
	w.limit.Left = maxJSONValue
	token, err := w.Token()
	if err != nil || token == nil {
		return err
	}
	if token != open {
		return fmt.Errorf("found %.40q where %q belongs", fmt.Sprint(token), open.String())
	}
	for w.More() {
		if err := read(); err != nil {
			return err
		}
	}
	_, err = w.Token()
	return err
}
