package format

import (
	"time"

	"sublet/internal/format/fileio"
	"sublet/internal/format/joblog"
	"sublet/internal/format/presence"
	"sublet/internal/format/requestlog"
	"sublet/internal/format/table"
	"sublet/internal/model/preload"
	"sublet/internal/model/workload"
)

// File is a trace, job log or request log whose format has been found.
type File struct {
	*table.Input
	format *fileFormat
}

// Open finds the format of a source. It is an error if that is of another kind
// than the wanted one.
func Open(source fileio.Source, options table.Options, wanted Kind) (*File, error) {
	return open(source, options, wanted, new(table.Summary))
}

func open(source fileio.Source, options table.Options, wanted Kind, summary *table.Summary) (*File, error) {
	in := &File{Input: &table.Input{Source: source, Options: options, Summary: summary}}
	err := in.Open(func(sheet *table.Input) bool { return sniff(sheet, formats()) != nil }, presence.IsBinary)
	if err != nil {
		return nil, err
	}
	if in.format, err = in.detect(wanted); err != nil {
		return nil, err
	}
	in.Summary.What = in.format.what
	return in, nil
}

// Kind returns what the file is.
func (in *File) Kind() Kind { return in.format.kind }

// Clean reports whether the file is in the format that sublet itself writes.
func (in *File) Clean() bool {
	names := Names(in.Kind())
	return in.format.name == names[len(names)-1]
}

// Spans reads a file of the kind TraceFile.
func (in *File) Spans() (presence.SpanFile, error) {
	book := presence.NewLogbook()
	if err := book.Read(in.Input, in.format.read.(presence.Reader)); err != nil {
		return presence.SpanFile{}, err
	}
	return book.Close(in.Name), nil
}

// Jobs reads a file of the kind JobLog.
func (in *File) Jobs() (workload.Log, error) { return in.format.read.(joblog.Reader)(in.Input) }

// Requests reads a file of the kind RequestLog.
func (in *File) Requests() ([]preload.Request, error) { return requestlog.Read(in.Input) }

// ReadSpans reads a table with the columns machine, start and end. Times with no
// offset are in zone, which may be nil if none was named.
func ReadSpans(source fileio.Source, zone *time.Location) (presence.SpanFile, error) {
	in, err := Open(source, table.Options{Format: "sessions", Zone: zone}, TraceFile)
	if err != nil {
		return presence.SpanFile{}, err
	}
	return in.Spans()
}
