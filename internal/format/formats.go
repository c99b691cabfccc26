package format

import (
	"errors"
	"fmt"
	"slices"
	"strings"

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

// fileFormat is one way in which a kind of file is written. It has exactly one
// of the three readers, which gives its kind.
type fileFormat struct {
	// name is what --format takes, and what completes "the file is ...".
	name, what string
	// sniff reports whether the input's head is of this format. It reads nothing.
	sniff func(*Input) bool

	presence func(*Input, *logbook) error
	jobs     func(*Input) (workload.Log, error)
	requests func(*Input) ([]preload.Request, error)
}

// formats lists every format, in the order in which they are tried: those with
// the plainest signs come first. The last of each kind is its clean format.
func formats() []fileFormat {
	return []fileFormat{
		{name: "wtmp", what: "binary log-in records", sniff: sniffWtmp, presence: readWtmp},
		{name: "wtmpdb", what: "the database of wtmpdb", sniff: sniffWtmpdb, presence: readWtmpdb},
		{name: "windows-xml", what: "Windows security events as XML", sniff: sniffWindowsXML, presence: readWindowsXML},
		{name: "last", what: "the output of last", sniff: sniffLast, presence: readLast},
		{name: "activitywatch", what: "an export from ActivityWatch", sniff: sniffActivityWatch, presence: readActivityWatch},
		{name: "windows", what: "Windows security events", sniff: sniffWindows, presence: readWindows},
		{name: "sacct-json", what: "the output of sacct --json", sniff: sniffSacctJSON, jobs: readSacctJSON},
		{name: "condor-json", what: "the output of condor_history -json", sniff: sniffCondorJSON, jobs: readCondorJSON},
		{name: "condor", what: "the output of condor_history", sniff: sniffCondorLong, jobs: readCondorLong},
		{name: "sacct", what: "the output of sacct", sniff: sniffSacct, jobs: readSacct},
		{name: "jobs", what: "a table with a row for each job", sniff: sniffJobTable, jobs: readJobTable},
		{name: "swf", what: "a job log in the Standard Workload Format", sniff: sniffSWF, jobs: readSWF},
		{name: "requests", what: "a table of requests", sniff: sniffRequests, requests: readRequests},
		{name: "states", what: "a table with a row for each change of state", sniff: sniffStates, presence: readStates},
		{name: "sessions", what: "a table with a row for each session", sniff: sniffSessions, presence: readSessions},
	}
}

func (f fileFormat) kind() Kind {
	switch {
	case f.presence != nil:
		return TraceFile
	case f.jobs != nil:
		return JobLog
	}
	return RequestLog
}

func formatsOf(kind Kind) []fileFormat {
	return slices.DeleteFunc(formats(), func(f fileFormat) bool { return kind != AnyKind && f.kind() != kind })
}

// Names lists the formats of a kind, as Options.Format takes them.
func Names(kind Kind) []string {
	var names []string
	for _, f := range formatsOf(kind) {
		names = append(names, f.name)
	}
	return names
}

// detect chooses the input's format. A file that shows no sign of any goes to
// the clean format of the wanted kind, whose reader says what it lacks.
func (in *Input) detect(wanted Kind) (fileFormat, error) {
	own := formatsOf(wanted)
	if in.Format != "" {
		if i := slices.Index(Names(wanted), in.Format); i >= 0 {
			return own[i], nil
		}
		return fileFormat{}, fmt.Errorf("there is no format %q; choose from %s", in.Format, strings.Join(Names(wanted), ", "))
	}
	if lacking := in.lackingRequestColumn(); lacking != "" && (wanted == AnyKind || wanted == RequestLog) {
		return fileFormat{}, in.at(1, fmt.Errorf("a request log needs %s, and this has none; name it with --columns, or another format with --format", lacking))
	}
	if f, found := in.sniff(own); found {
		return f, nil
	}
	if wanted == AnyKind && strings.TrimSpace(in.head) == "" {
		return fileFormat{}, in.at(1, errors.New("the file is empty"))
	}
	if wanted == AnyKind {
		return fileFormat{}, fmt.Errorf("%s:1: %s; name its format with --format (%s), or a table's columns with --columns, as in --columns machine=PC,start=In,end=Out",
			in.Name, in.unknown(), strings.Join(Names(wanted), ", "))
	}
	if f, found := in.sniff(formats()); found {
		return fileFormat{}, fmt.Errorf("%s is a %s (%s), and a %s is needed here", in.Name, f.kind(), f.what, wanted)
	}
	return own[len(own)-1], nil
}

func (in *Input) sniff(among []fileFormat) (fileFormat, bool) {
	for _, f := range among {
		if f.sniff(in) {
			return f, true
		}
	}
	return fileFormat{}, false
}

func (in *Input) unknown() string {
	first, _, _ := strings.Cut(strings.TrimSpace(in.head), "\n")
	return fmt.Sprintf("the file begins %.60q, which is no trace, job log or request log that sublet knows", first)
}
