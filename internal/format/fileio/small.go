package fileio

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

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
		return nil, fmt.Errorf("%s: %w", s.Name, ReadFailure(err))
	}
	return data, nil
}
