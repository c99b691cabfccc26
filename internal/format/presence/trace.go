package presence

import (
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"sublet/internal/format/table"
	"sublet/internal/model/timeline"
)

const (
	// EveryMachine stands for all of them in a gaps file.
	EveryMachine = "*"
	// maxMachineYears bounds the work that a few rows can ask for: each machine
	// is followed from its first row to the end of the trace.
	maxMachineYears = 50_000
)

// SpanFile is the content of a trace, or of a file of gaps or leases.
type SpanFile struct {
	Name string
	// Spans are by machine. Rows that overlap or touch are merged.
	Spans map[string]timeline.Spans
	// Gaps are those that the file itself shows, as a log of log-ins does.
	Gaps map[string]timeline.Spans
	// Seated counts the log-ins at a machine's own screen. Only wtmp tells.
	Seated  int
	offsets []offsetSeen
}

// Trace joins a file of presences with a file of gaps, which may be the zero
// value. Where a gap overlaps a presence, the presence holds.
func (f SpanFile) Trace(gaps SpanFile) (timeline.Trace, error) {
	if len(f.Spans) == 0 {
		return nil, fmt.Errorf("%s: there are no rows that show a person at a machine", f.Name)
	}
	if _, all := f.Spans[EveryMachine]; all {
		return nil, fmt.Errorf("%s: the machine %q belongs in a gaps file; give that file with --gaps", f.Name, EveryMachine)
	}
	var trace timeline.Trace
	for _, name := range slices.Sorted(maps.Keys(f.Spans)) {
		unknown := timeline.Merge(slices.Concat(f.Gaps[name], gaps.Spans[name], gaps.Spans[EveryMachine]))
		trace = append(trace, timeline.Machine{Name: name, Presences: f.Spans[name], Gaps: unknown.Minus(f.Spans[name])})
		if len(trace)*len(gaps.Spans[EveryMachine]) > table.MaxRows {
			return nil, fmt.Errorf("%s: its %q rows come to more than %d gaps, which is the limit", gaps.Name, EveryMachine, table.MaxRows)
		}
	}
	years := float64(trace.Extent().Duration()) / float64(table.LeapYear)
	if float64(len(trace))*years > maxMachineYears {
		return nil, fmt.Errorf("%s: %d machines over %.0f years is more than the limit of %d machine-years; split the file",
			f.Name, len(trace), years, maxMachineYears)
	}
	return trace, nil
}

// Strangers lists the machines of a gaps file that the trace does not have.
func (f SpanFile) Strangers(trace SpanFile) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.Spans)), func(name string) bool {
		return name == EveryMachine || trace.Spans[name] != nil
	})
}

// WriteSpans writes a span file, in order of machine, with the zone's offsets.
func WriteSpans(w io.Writer, spans map[string]timeline.Spans, zone *time.Location) error {
	rows := csv.NewWriter(w)
	// The writer keeps its first error until it is flushed.
	_ = rows.Write([]string{"machine", "start", "end"})
	for _, name := range slices.Sorted(maps.Keys(spans)) {
		for _, span := range spans[name] {
			_ = rows.Write([]string{table.AsText(name), span.Start.In(zone).Format(time.RFC3339Nano), span.End.In(zone).Format(time.RFC3339Nano)})
		}
	}
	rows.Flush()
	return rows.Error()
}
