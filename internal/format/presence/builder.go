package presence

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"sublet/internal/format/table"
	"sublet/internal/model/timeline"
)

const (
	// loginPresence is the presence that a log-in shows by itself.
	loginPresence = time.Minute
	// longestSession is a long working day.
	longestSession = 12 * time.Hour
	// unnamed is the machine of a file that names none.
	unnamed     = "unnamed"
	maxMachines = 1_000_000
)

// Builder collects presences and gaps from the sessions in one or more files. It
// holds the rules that all formats of presence share, and no log-in name.
type Builder struct {
	machines map[string]*machineLog
	offsets  []offsetSample
	seated   int
	// extent runs from the first time in any file to the last.
	extent timeline.Span

	// in is the current file, and latest is the last time in it.
	in     *table.Input
	latest time.Time
	// openGaps are its gaps that last until its end.
	openGaps []openSession
}

// machineLog is what the rows of one machine show.
type machineLog struct {
	builder         *Builder
	presences, gaps []nanoSpan
	// openEnded are the starts of gaps that last until the next presence.
	openEnded []int64
}

// nanoSpan is a span in Unix nanoseconds: a third of the size, and nothing
// for the collector to follow.
type nanoSpan struct{ start, end int64 }

// openSession is a log-in whose log-out has not been found.
type openSession struct {
	machine *machineLog
	line    int
	start   time.Time
}

// NewBuilder returns a Builder that has read nothing.
func NewBuilder() *Builder { return &Builder{machines: map[string]*machineLog{}} }

// Read adds a file.
func (b *Builder) Read(in *table.Input, read Reader) error {
	b.in, b.latest, b.openGaps = in, time.Time{}, nil
	if err := read(in, b); err != nil {
		return err
	}
	for _, gap := range b.openGaps {
		gap.machine.addGap(gap.start, b.latest)
	}
	return nil
}

// machine returns the log of the machine that a cell names. An empty cell
// stands for the machine that the whole file is about.
func (b *Builder) machine(cell string) (*machineLog, error) {
	// Tables drop the space around a cell, so a name with any would not come back from one.
	name := cmp.Or(table.FromText(strings.TrimSpace(cell)), strings.TrimSpace(b.in.Machine))
	if name == "" {
		name = unnamed
		if b.machines[name] == nil {
			b.in.Summary.Notef("The file names no machine, so it is called %q; --machine-name gives another name.", name)
		}
	}
	if m := b.machines[name]; m != nil {
		return m, nil
	}
	if len(b.machines) == maxMachines {
		return nil, fmt.Errorf("more than %d machines, which is the limit", maxMachines)
	}
	m := &machineLog{builder: b}
	b.machines[strings.Clone(name)] = m
	return m, table.CheckName(name)
}

// observe extends the extent to a time in the file, and checks its limit. Each time
// must be observed before it is used.
func (b *Builder) observe(t time.Time) error {
	if b.extent.Start.IsZero() {
		b.extent.Start = t
	}
	b.extent = timeline.Span{Start: timeline.Earlier(b.extent.Start, t), End: timeline.Later(b.extent.End, t)}
	b.latest = timeline.Later(b.latest, t)
	if b.extent.Duration() > table.MaxExtent {
		return fmt.Errorf("with this row the file runs from %d to %d, and the limit is %d years", b.extent.Start.Year(), b.extent.End.Year(), table.MaxYears)
	}
	return nil
}

// parseTime parses and observes the cell of a column.
func (b *Builder) parseTime(column, cell string) (time.Time, error) {
	t, err := b.in.Time(cell)
	if err != nil {
		return t, fmt.Errorf("%s %w", column, err)
	}
	return t, b.observe(t)
}

// addPresence adds a time in which the owner is known to have been there.
func (m *machineLog) addPresence(start, end time.Time) {
	m.builder.offsets = append(m.builder.offsets, offsetAt(start))
	m.presences = append(m.presences, nanoSpan{start.UnixNano(), end.UnixNano()})
}

// addGap adds a time in which presence is unknown. A zero end is that of the file.
func (m *machineLog) addGap(start, end time.Time) {
	if end.IsZero() {
		m.builder.openGaps = append(m.builder.openGaps, openSession{machine: m, start: start})
	} else if start.Before(end) {
		m.gaps = append(m.gaps, nanoSpan{start.UnixNano(), end.UnixNano()})
	}
}

// addSession adds a log-in with its log-out. One that is too long was left open.
func (m *machineLog) addSession(line int, start, end time.Time) {
	switch longest := cmp.Or(m.builder.in.LongestSession, longestSession); {
	case end.Before(start):
		m.addUncertain(line, start, start, "sessions that end before they start, as when the clock is set back")
		m.openEnded = append(m.openEnded, start.Add(loginPresence).UnixNano())
	case end.Equal(start):
		m.builder.in.Skip(line, "sessions of no length")
	case end.Sub(start) > longest:
		m.addUncertain(line, start, end, "sessions of more than "+timeline.SayDuration(longest)+", which --longest-session sets")
	default:
		m.addPresence(start, end)
	}
}

// addUnclosed adds a log-in whose log-out is missing, and was at the latest at
// until. A zero until is the end of the file.
func (m *machineLog) addUnclosed(line int, start, until time.Time) {
	m.addUncertain(line, start, until, "sessions with no log-out")
}

// addUncertain adds a minute's presence, and a gap until the session was surely over.
func (m *machineLog) addUncertain(line int, start, until time.Time, reason string) {
	m.builder.in.Tally(line, "read as a minute's presence and then a gap: "+reason)
	m.addPresence(start, start.Add(loginPresence))
	m.addGap(start, until)
}

// Build returns all that was read.
func (b *Builder) Build(name string) SpanFile {
	file := SpanFile{Name: name, Spans: map[string]timeline.Spans{}, Gaps: map[string]timeline.Spans{}, Seated: b.seated, offsets: b.offsets}
	for machine, m := range b.machines {
		if len(m.presences) > 0 {
			file.Spans[machine] = mergeSpans(m.presences)
			m.closeOpenEnded()
			file.Gaps[machine] = mergeSpans(m.gaps)
		}
		*m = machineLog{}
	}
	if idle := len(b.machines) - len(file.Spans); idle > 0 && len(file.Spans) > 0 {
		b.in.Summary.Notef("Machines that nobody used are left out: %d of %d.", idle, len(b.machines))
	}
	return file
}

// closeOpenEnded ends each open-ended gap at the next presence. The presences must be sorted.
func (m *machineLog) closeOpenEnded() {
	for _, start := range m.openEnded {
		next, _ := slices.BinarySearchFunc(m.presences, start+1, func(p nanoSpan, at int64) int { return cmp.Compare(p.start, at) })
		if next < len(m.presences) {
			m.gaps = append(m.gaps, nanoSpan{start, m.presences[next].start})
		}
	}
}

func mergeSpans(pairs []nanoSpan) timeline.Spans {
	if len(pairs) == 0 {
		return nil
	}
	slices.SortFunc(pairs, func(a, b nanoSpan) int { return cmp.Compare(a.start, b.start) })
	spans := make(timeline.Spans, 0, len(pairs))
	for _, pair := range pairs {
		spans = spans.Append(timeline.Span{Start: time.Unix(0, pair.start).UTC(), End: time.Unix(0, pair.end).UTC()})
	}
	return spans
}

// serviceAccounts log in with nobody at the machine: display managers waiting
// for a user, and Windows itself. last cuts names to eight characters.
var serviceAccounts = []string{
	"gdm", "gdm-gree", "gdm-greeter", "debian-g", "debian-gdm", "lightdm", "sddm", "greeter", "login", "(unknown", "(unknown)",
	"system", "local service", "network service", "anonymous logon",
}

const serviceLogins = "log-ons of services, which are not people"

// isService reports whether an account is not a person's. The name of a Windows
// computer ends in "$", and those of macOS's services begin with "_".
func isService(in *table.Input, account string) bool {
	name := strings.ToLower(account[strings.LastIndexByte(account, '\\')+1:])
	return slices.Contains(in.Services, account) || slices.Contains(serviceAccounts, name) || strings.HasSuffix(name, "$") ||
		strings.HasPrefix(name, "_") || strings.HasPrefix(name, "dwm-") || strings.HasPrefix(name, "umfd-")
}
