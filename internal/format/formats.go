// Package format finds out which kind of file a source is, and in which format. The
// packages below it read and write each kind.
package format

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sublet/internal/format/fileio"
	"sublet/internal/format/joblog"
	"sublet/internal/format/presence"
	"sublet/internal/format/requestlog"
	"sublet/internal/format/table"
	"sublet/internal/model/preload"
	"sublet/internal/model/workload"
)

// Kind is what a file is about, whatever its format.
type Kind string

// The kinds of file. AnyKind asks for whichever the file is.
const (
	AnyKind    Kind = ""
	TraceFile  Kind = "trace"
	JobLog     Kind = "job log"
	RequestLog Kind = "request log"
)

// fileFormat is a format of any kind. The kind gives the type of read.
type fileFormat struct {
	kind       Kind
	name, what string
	sniff      func(*table.Input) bool
	read       any
}

// formats lists every format, in the order in which they are tried: the most
// distinctive come first. The last of each kind is its clean format.
func formats() []*fileFormat {
	requests := &fileFormat{RequestLog, "requests", "a table of requests", requestlog.Sniff, nil}
	return slices.Concat(ofKind(TraceFile, presence.Logs()), ofKind(JobLog, joblog.Formats()), []*fileFormat{requests}, ofKind(TraceFile, presence.Tables()))
}

func ofKind[R any](kind Kind, own []table.Format[R]) (all []*fileFormat) {
	for _, f := range own {
		all = append(all, &fileFormat{kind, f.Name, f.What, f.Sniff, f.Read})
	}
	return all
}

func formatsOf(kind Kind) []*fileFormat {
	return slices.DeleteFunc(formats(), func(f *fileFormat) bool { return kind != AnyKind && f.kind != kind })
}

// Names lists the formats of a kind, as Options.Format takes them.
func Names(kind Kind) []string {
	var names []string
	for _, f := range formatsOf(kind) {
		names = append(names, f.name)
	}
	return names
}

// detect chooses the input's format. A file that matches none goes to
// the clean format of the wanted kind, whose reader says what it lacks.
func (in *File) detect(wanted Kind) (*fileFormat, error) {
	own := formatsOf(wanted)
	if in.Format != "" {
		if i := slices.Index(Names(wanted), in.Format); i >= 0 {
			return own[i], nil
		}
		return nil, fmt.Errorf("there is no format %q; choose from %s", in.Format, strings.Join(Names(wanted), ", "))
	}
	if missing := requestlog.MissingColumn(in.Input, slices.Concat(presence.MachineColumn, joblog.DistinctiveColumn())); missing != "" && (wanted == AnyKind || wanted == RequestLog) {
		return nil, in.At(1, fmt.Errorf("a request log needs %s, and this has none; name it with --columns, or another format with --format", missing))
	}
	if f := sniff(in.Input, own); f != nil {
		return f, nil
	}
	if wanted == AnyKind && in.FirstLine() == "" {
		return nil, in.At(1, errors.New("the file is empty"))
	}
	if wanted == AnyKind {
		return nil, fmt.Errorf("%s:1: the file begins %.60q, which is no trace, job log or request log that sublet knows; "+
			"name its format with --format (%s), or a table's columns with --columns, as in --columns machine=PC,start=In,end=Out",
			in.Name, in.FirstLine(), strings.Join(Names(wanted), ", "))
	}
	if f := sniff(in.Input, formats()); f != nil {
		return nil, fmt.Errorf("%s is a %s (%s), and a %s is needed here", in.Name, f.kind, f.what, wanted)
	}
	return own[len(own)-1], nil
}

// sniff returns the first of the formats that matches the input, or nil.
func sniff(in *table.Input, among []*fileFormat) *fileFormat {
	for _, f := range among {
		if f.sniff(in) {
			return f
		}
	}
	return nil
}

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
	builder := presence.NewBuilder()
	if err := builder.Read(in.Input, in.format.read.(presence.Reader)); err != nil {
		return presence.SpanFile{}, err
	}
	return builder.Build(in.Name), nil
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
