package format

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"sublet/internal/format/text"
	"sublet/internal/model/preload"
	"sublet/internal/model/workload"
)

// headBytes is how much of a file is looked at to find its format and its header.
const headBytes = 64 << 10

// Input is a trace, job log or request log that is about to be read. Its Source
// gives the whole content, unpacked, and as text unless it is of a binary format.
type Input struct {
	Source
	Options
	// Summary is complete once the input has been read.
	Summary *Summary

	format fileFormat
	// head is the start of the content, and whole says whether it is all of it.
	head  string
	whole bool
	// flagless marks a table of a command that has no flags for Options.
	flagless bool
	// workbook marks content that was a sheet.
	workbook bool
	// pointsInDoubt marks a table in which a point may stand for thousands.
	pointsInDoubt bool
}

// Open finds the format of a source. It is an error if that is of another kind
// than the wanted one.
func Open(source Source, options Options, wanted Kind) (*Input, error) {
	return open(source, options, wanted, new(Summary))
}

func open(source Source, options Options, wanted Kind, summary *Summary) (*Input, error) {
	in, err := peek(source, options, summary)
	if err != nil {
		return nil, err
	}
	if in.format, err = in.detect(wanted); err != nil {
		return nil, err
	}
	in.Summary.What = in.format.what
	return in, nil
}

// peek unpacks a source, and looks at its head.
func peek(source Source, options Options, summary *Summary) (*Input, error) {
	in := &Input{Source: source, Options: options, Summary: summary}
	return in, in.unpack()
}

func (in *Input) unpack() error {
	unpacked, err := in.unpacked()
	if err == nil {
		err = in.begin(unpacked)
	}
	switch {
	case err != nil:
		return err
	case sniffWtmpdb(in) || sniffWtmp(in):
		return nil
	case strings.HasPrefix(in.head, zipMagic):
		err = in.openWorkbook(in.Reader)
	default:
		if err = unreadable(in.head); err == nil {
			return in.begin(text.NewReader(in.Reader))
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", in.Name, err)
	}
	return nil
}

// unreadable knows the files that people have and sublet does not read, and says
// how to get one that it does.
func unreadable(head string) error {
	switch {
	case strings.HasPrefix(head, "ElfFile"):
		return errors.New("this is a binary Windows event log; open it in Event Viewer, and save all its events as XML")
	case strings.HasPrefix(head, "\xd0\xcf\x11\xe0"):
		return errors.New("this is an xls workbook, or one with a password; save it as xlsx or CSV")
	}
	return nil
}

func (in *Input) begin(content io.Reader) error {
	buffered := bufio.NewReaderSize(content, headBytes)
	head, err := buffered.Peek(headBytes)
	if in.whole = errors.Is(err, io.EOF); err != nil && !in.whole {
		return fmt.Errorf("%s: %w", in.Name, readFailure(err))
	}
	in.Reader, in.head = buffered, string(head)
	return nil
}

// Kind returns what the input is.
func (in *Input) Kind() Kind { return in.format.kind() }

// Clean reports whether the input is in the format that sublet itself writes.
func (in *Input) Clean() bool {
	names := Names(in.Kind())
	return in.format.name == names[len(names)-1]
}

// Jobs reads an input of the kind JobLog.
func (in *Input) Jobs() (workload.Log, error) { return in.format.jobs(in) }

// Requests reads an input of the kind RequestLog.
func (in *Input) Requests() ([]preload.Request, error) { return in.format.requests(in) }

// at puts the file and line in front of an error.
func (in *Input) at(line int, err error) error { return fmt.Errorf("%s:%d: %w", in.Name, line, err) }

// skip counts a row that is left out. The reason names such rows in the plural,
// as in "job steps".
func (in *Input) skip(line int, reason string) { in.Summary.tally("skipped: "+reason, in.Name, line) }
