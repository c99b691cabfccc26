package table

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"sublet/internal/format/fileio"
)

// EachRawLine calls use with every line as it stands, blank or not, and returns
// the number of the last. The bytes are valid only during the call. An error is
// returned with the file and line in front.
func (in *Input) EachRawLine(use func(number int, line []byte) error) (last int, err error) {
	lines := bufio.NewReaderSize(in, MaxRowBytes)
	for number := 1; ; number++ {
		line, err := lines.ReadSlice('\n')
		switch ended := errors.Is(err, io.EOF); {
		case ended && len(line) == 0:
			return max(1, number-1), nil
		case errors.Is(err, bufio.ErrBufferFull):
			err = errors.New("the line is longer than 1 MiB, which is the limit")
		case err != nil && !ended:
			err = fileio.ReadFailure(err)
		default:
			err = use(number, bytes.TrimSuffix(line, []byte("\n")))
		}
		if err != nil {
			return number, in.At(number, err)
		}
	}
}

// HeadLines returns the complete lines of the head, without their endings.
func (in *Input) HeadLines() []string {
	lines := strings.Split(in.Head, "\n")
	if !in.whole {
		return lines[:len(lines)-1]
	}
	return lines
}
