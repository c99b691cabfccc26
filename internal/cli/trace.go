package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/agent"
	"sublet/internal/agent/store"
	"sublet/internal/format"
	"sublet/internal/format/fileio"
	"sublet/internal/format/presence"
	"sublet/internal/format/table"
	"sublet/internal/model/timeline"
)

// traceFlags say how a trace is read.
type traceFlags struct {
	gaps string
	inputFlags
}

func (t *traceFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&t.gaps, "gaps", "", "CSV `file` of the times when presence is unknown")
	t.inputFlags.register(cmd, format.TraceFile, "the owners' time zone, and that of times with no offset (default: follow the trace's offsets)")
}

// read returns a trace, and the file that it came from.
func (t *traceFlags) read(cmd *cobra.Command, path string) (timeline.Trace, presence.SpanFile, error) {
	var gaps presence.SpanFile
	if path == "-" && t.gaps == "-" {
		return nil, gaps, usagef("the trace and its gaps cannot both come from standard input")
	}
	file, err := t.readSpans(cmd, path)
	if err == nil && t.gaps != "" {
		// What is said of the trace's format and columns is not said of its gaps.
		times := table.Options{Format: "sessions", Zone: t.zone.Location, Dates: t.given.Dates, Repeated: t.given.Repeated}
		gaps, err = readInput(cmd, t.gaps, times, format.TraceFile, (*format.File).Spans)
	}
	if err != nil {
		return nil, file, err
	}
	if strangers := gaps.Strangers(file); len(strangers) > 0 {
		note(cmd, "%s: the gaps of %s are not used, since %s has no such machine.", gaps.Name, some(strangers), file.Name)
	}
	trace, err := file.Trace(gaps)
	return trace, file, err
}

// readSpans reads a trace's file, or a folder with one for each machine.
func (i *inputFlags) readSpans(cmd *cobra.Command, path string) (presence.SpanFile, error) {
	if !format.IsFolder(path) {
		return readInput(cmd, path, i.options(), format.TraceFile, (*format.File).Spans)
	}
	if i.given.Machine != "" {
		return presence.SpanFile{}, usagef("--machine-name goes with one file; in a folder, each file's name is its machine's")
	}
	file, summary, err := format.ReadFolder(path, i.options())
	if err == nil {
		noteSummary(cmd, path, summary)
	}
	return file, err
}

// readOrOwn returns the trace that args name, or this machine's history if they
// name none, with the zone of its owners' habits.
func (t *traceFlags) readOrOwn(cmd *cobra.Command, args []string, stateDir string) (timeline.Trace, *time.Location, error) {
	if len(args) == 0 {
		if t.gaps != "" {
			return nil, nil, usagef("--gaps goes with a trace; this machine's history has its own")
		}
		own, err := agent.History(stateDir)
		if err == nil && len(own.Presences) == 0 {
			err = fmt.Errorf("%s holds no history yet; name a trace, or leave `sublet agent` running for more than 14 days", stateDir)
		}
		own.Name = hostName()
		return timeline.Trace{own}, t.zone.orLocal(), err
	}
	trace, file, err := t.read(cmd, args[0])
	zone := t.zone.Location
	if err == nil && zone == nil {
		zone, err = file.Zone()
	}
	return trace, zone, err
}

// files lists what readOrOwn may read, and so what no output may replace.
func (t *traceFlags) files(args []string, stateDir string) []string {
	return append([]string{t.gaps, historyFile(stateDir)}, args...)
}

func historyFile(stateDir string) string { return filepath.Join(stateDir, store.HistoryFile) }

func hostName() string {
	if name, err := os.Hostname(); err == nil && name != "" {
		return name
	}
	return "localhost"
}

// some lists the first few of many names.
func some(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

func writeSpans(path string, spans map[string]timeline.Spans, zone *time.Location) error {
	return fileio.Write(path, func(w io.Writer) error { return presence.WriteSpans(w, spans, zone) })
}
