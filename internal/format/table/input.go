// Package table reads text as people save it: it finds a table's header and delimiter,
// in a plain file or a workbook, and reads its dates, numbers and lengths of time. What
// is ambiguous in a file is resolved by Options or refused, and reported in a Summary.
package table

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"sublet/internal/format/fileio"
	"sublet/internal/format/text"
)

// headBytes is how much of a file is looked at to find its format and its header.
const headBytes = 64 << 10

// Input is a trace, job log or request log that is about to be read. Its Source
// gives the whole content, unpacked, and as text unless it is of a binary format.
type Input struct {
	fileio.Source
	Options
	// Summary is complete once the input has been read.
	Summary *Summary

	// Head is the start of the content, and whole says whether it is all of it.
	Head  string
	whole bool
	// flagless marks a table of a command that has no flags for Options.
	flagless bool
	// workbook marks content that was a sheet.
	workbook bool
	// AmbiguousPoints marks a table in which a point may stand for thousands.
	AmbiguousPoints bool
}

// Format is one way in which a kind of file is written. R is the type of its kind's
// readers.
type Format[R any] struct {
	// Name is what --format takes, and What completes "the file is ...".
	Name, What string
	// Sniff reports whether the input's head is of this format. It reads nothing.
	Sniff func(*Input) bool
	Read  R
}

// Open unpacks the source and reads its head. isKnown chooses among the sheets of a
// workbook, and isBinary, unless it is nil, keeps content from being turned into text.
func (in *Input) Open(isKnown, isBinary func(*Input) bool) error {
	unpacked, err := in.Unpacked()
	if err == nil {
		err = in.readHead(unpacked)
	}
	switch {
	case err != nil:
		return err
	case isBinary != nil && isBinary(in):
		return nil
	case strings.HasPrefix(in.Head, zipMagic):
		err = in.openWorkbook(isKnown)
	case strings.HasPrefix(in.Head, "ElfFile"):
		err = errors.New("this is a binary Windows event log; open it in Event Viewer, and save all its events as XML")
	case strings.HasPrefix(in.Head, "\xd0\xcf\x11\xe0"):
		err = errors.New("this is an xls workbook, or one with a password; save it as xlsx or CSV")
	default:
		return in.readHead(text.NewReader(in.Reader))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", in.Name, err)
	}
	return nil
}

func (in *Input) readHead(content io.Reader) error {
	buffered := bufio.NewReaderSize(content, headBytes)
	head, err := buffered.Peek(headBytes)
	in.whole = errors.Is(err, io.EOF)
	if err != nil && !in.whole {
		return fmt.Errorf("%s: %w", in.Name, fileio.ReadError(err))
	}
	in.Reader, in.Head = buffered, string(head)
	return nil
}

// At puts the file and line in front of an error.
func (in *Input) At(line int, err error) error { return fmt.Errorf("%s:%d: %w", in.Name, line, err) }

// Skip counts a row that is left out. The reason names such rows in the plural,
// as in "job steps".
func (in *Input) Skip(line int, reason string) { in.Tally(line, "skipped: "+reason) }

// Tally counts a row in the summary. Line 0 stands for a file that has no lines.
func (in *Input) Tally(line int, treatment string) {
	for i := range in.Summary.Tallies {
		if t := &in.Summary.Tallies[i]; t.Treatment == treatment {
			t.Rows++
			if t.File == in.Name {
				t.Line = min(t.Line, line)
			}
			return
		}
	}
	in.Summary.Tallies = append(in.Summary.Tallies, Tally{treatment, 1, in.Name, line})
}

// FirstLine returns the first line that is not blank, without the space before it.
func (in *Input) FirstLine() string {
	first, _, _ := strings.Cut(strings.TrimSpace(in.Head), "\n")
	return first
}

// EachLine calls use with every line as it stands, blank or not, and returns
// the number of the last. The bytes are valid only during the call. An error is
// returned with the file and line in front.
func (in *Input) EachLine(use func(number int, line []byte) error) (last int, err error) {
	lines := bufio.NewReaderSize(in, MaxRowBytes)
	for number := 1; ; number++ {
		line, err := lines.ReadSlice('\n')
		switch ended := errors.Is(err, io.EOF); {
		case ended && len(line) == 0:
			return max(1, number-1), nil
		case errors.Is(err, bufio.ErrBufferFull):
			err = errors.New("the line is longer than 1 MiB, which is the limit")
		case err != nil && !ended:
			err = fileio.ReadError(err)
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
