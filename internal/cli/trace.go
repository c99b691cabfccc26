package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/agent"
	"sublet/internal/agent/store"
	"sublet/internal/format"
	"sublet/internal/format/presence"
	"sublet/internal/format/report"
	"sublet/internal/format/table"
	"sublet/internal/model/forecast/week"
	"sublet/internal/model/timeline"
)

// traceFlags say how a trace is read.
type traceFlags struct {
	gaps string
	inputFlags
}

func (t *traceFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&t.gaps, "gaps", "", "CSV `file` of the times when presence is unknown")
	t.inputFlags.register(cmd, format.TraceFile)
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
	if unknown := gaps.UnknownMachines(file); len(unknown) > 0 {
		note(cmd, "%s: the gaps of %s are not used, since %s has no such machine.", gaps.Name, report.Some(unknown), file.Name)
	}
	trace, err := file.Trace(gaps)
	return trace, file, err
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

// readAsOf is readOrOwn for what was known at the time that --at names. With no text,
// that is the end of a trace, or now for this machine's history. The time comes in the
// owners' zone, and the trace is empty if nothing was known yet.
func (t *traceFlags) readAsOf(cmd *cobra.Command, args []string, stateDir, text string) (timeline.Trace, time.Time, error) {
	at := time.Now().Truncate(time.Second)
	trace, zone, err := t.readOrOwn(cmd, args, stateDir)
	if err != nil {
		return nil, at, err
	}
	if text != "" {
		if at, err = table.ParseTime(text, zone); err != nil {
			return nil, at, usagef("--at: %w", err)
		}
	} else if len(args) > 0 && len(trace) > 0 {
		at = trace.Extent().End
	}
	trace = trace.Before(at)
	if len(trace) > 0 && len(args) > 0 && t.zone.Location == nil {
		if zone, err = presence.ZoneDuring(args[0], timeline.Span{Start: trace.Extent().Start, End: at}, zone); err != nil {
			return nil, at, err
		}
	}
	return trace, at.In(zone), nil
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

// writeSpans writes a span file that a flag may have asked for.
func writeSpans(path string, spans map[string]timeline.Spans, zone *time.Location) error {
	return writeIfNamed(path, func(w io.Writer) error { return presence.WriteSpans(w, spans, zone) })
}

// noteHistory warns of a history that is short, or that ended long ago.
func noteHistory(cmd *cobra.Command, extent timeline.Span, at time.Time) {
	last := sayDate(extent.End.In(at.Location()))
	switch silent := at.Sub(extent.End); {
	case silent > week.Silence:
		note(cmd, "The last presence was on %s. The history is taken to end there, so this shows the habits of that time.", last)
	case silent > timeline.Week:
		note(cmd, "The last presence was on %s. The time since then counts as absence, except for its gaps.", last)
	}
	if known := at.Sub(extent.Start); known < week.WarmUp {
		note(cmd, "With only %s of history, this is a rough guess. Weekly habits take two weeks or more to show.", timeline.SayDuration(known))
	}
}

func pickMachine(trace timeline.Trace, name string) (timeline.Machine, error) {
	var names []string
	for _, machine := range trace {
		if machine.Name == name || name == "" && len(trace) == 1 {
			return machine, nil
		}
		names = append(names, machine.Name)
	}
	if name == "" {
		return timeline.Machine{}, fmt.Errorf("there are %d machines (%s); choose one with --machine", len(trace), report.Some(names))
	}
	return timeline.Machine{}, fmt.Errorf("there is no machine %q; choose from %s", name, report.Some(names))
}
