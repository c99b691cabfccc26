package presence

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"sublet/internal/format/table"
)

var (
	// MachineColumn has the names that tables of presence give a machine.
	MachineColumn = table.Column{"machine", "machine name", "machine id", "host", "hostname", "computer", "computer name",
		"workstation", "station", "station name", "pc", "pc name", "device", "device name", "node", "desktop"}
	startColumn = table.Column{"start", "start time", "started", "started at", "session start", "begin", "login time", "logon time",
		"login", "logon", "logged in", "sign in", "time in", "from", "start date", "login date"}
	endColumn = table.Column{"end", "end time", "ended", "ended at", "session end", "finish", "stop", "logout time", "logoff time",
		"logout", "logoff", "logged out", "sign out", "time out", "to", "end date", "logout date"}
	userColumn = table.Column{"user", "user name", "account", "account name"}

	// lengthColumns can stand in for the end. The last has no unit, so its cells must.
	lengthColumns = []table.Column{
		{"seconds", "duration s", "duration sec", "duration seconds"},
		{"minutes", "duration min", "duration mins", "duration minutes"},
		{"hours", "duration h", "duration hours"},
		{"duration", "length"},
	}
	lengthUnits = []time.Duration{time.Second, time.Minute, time.Hour, 0}
	clockLength = regexp.MustCompile(`^(\d{1,5}):([0-5]\d):([0-5]\d(?:\.\d+)?)$`)
)

// The indexes of a session's cells.
const (
	sessionStart = iota
	sessionEnd
	sessionMachine
	sessionUser
)

func sniffSessions(in *table.Input) bool {
	// Job logs have a start and an end too.
	if in.HasHeader(table.Column{"job id", "job id raw"}, startColumn) {
		return false
	}
	ending, _ := findEndColumn(in)
	return in.HasHeader(startColumn, ending)
}

// findEndColumn returns the column that tells when a session ended, with its
// unit if it is a length.
func findEndColumn(in *table.Input) (table.Column, time.Duration) {
	if !in.HasHeader(startColumn, endColumn) {
		for i, length := range lengthColumns {
			if in.HasHeader(startColumn, length) {
				return length, lengthUnits[i]
			}
		}
	}
	return endColumn, 0
}

// sessionReader reads a trace, or an export with a row for each log-in.
type sessionReader struct {
	*table.Reader
	builder *Builder
	unit    time.Duration
	// logins is set if the rows are log-ins, which may have been left open.
	logins bool
	// open are the sessions with no end.
	open []openSession
}

func readSessions(in *table.Input, b *Builder) error {
	ending, unit := findEndColumn(in)
	if !in.HasHeader(startColumn, ending) {
		return in.NoHeader([]table.Column{MachineColumn, startColumn, endColumn})
	}
	rows, err := machineTable(in, startColumn, ending)
	if err != nil {
		return err
	}
	in.DetectDecimal(rows.Layout, sessionEnd)
	r := sessionReader{Reader: rows, builder: b, unit: unit, logins: in.LongestSession > 0 || listsLogins(rows)}
	rows.Filled = 1
	if err := rows.Each(r.row); err != nil {
		return err
	}
	r.closeOpen()
	return nil
}

// listsLogins tells an export of log-ins from a trace, by its header.
func listsLogins(rows *table.Reader) bool {
	start, machine := rows.Header(sessionStart), rows.Header(sessionMachine)
	return strings.HasPrefix(start, "log") || strings.HasPrefix(start, "sign") || rows.Has(sessionUser) && machine != "machine"
}

// machineTable opens a table whose cells are those of two columns, the machine
// and the user. One with no machine column is refused, unless the user or a folder
// has said whose it is: its machines may be under a header that is not known, and
// would be merged into one.
func machineTable(in *table.Input, first, second table.Column) (*table.Reader, error) {
	if in.HasHeader(first, second, MachineColumn) {
		return in.Table([]table.Column{first, second, MachineColumn}, userColumn)
	}
	rows, err := in.Table([]table.Column{first, second}, MachineColumn, userColumn)
	if err == nil && in.Machine == "" {
		err = in.At(max(1, rows.Above), errors.New("found no machine column; name it with --columns machine=HEADER, or, if all rows are of one machine, name that with --machine-name"))
	}
	return rows, err
}

func (r *sessionReader) row(cells []string) error {
	if r.Has(sessionMachine) && cells[sessionMachine] == "" {
		return errors.New("the row has no machine")
	}
	if r.Has(sessionUser) && isService(r.In, cells[sessionUser]) {
		r.Skip(serviceLogins)
		return nil
	}
	m, err := r.builder.machine(cells[sessionMachine])
	if err != nil {
		return err
	}
	start, err := r.builder.parseTime("start", cells[sessionStart])
	if err != nil {
		return err
	}
	if r.isOpen(cells[sessionEnd]) {
		r.open = append(r.open, openSession{m, r.Line, start})
		return nil
	}
	end, err := r.end(start, cells[sessionEnd])
	if next := end.AddDate(0, 0, 1); err == nil && end.Before(start) && r.ShareADate() && next.Sub(start) <= cmp.Or(r.In.LongestSession, longestSession) {
		r.In.Tally(r.Line, "read as ending on the next day: sessions that pass midnight")
		end, err = next, r.builder.observe(next)
	}
	switch {
	case err != nil:
		return err
	case end.Before(start):
		return fmt.Errorf("end %s is not after start %s", cells[sessionEnd], cells[sessionStart])
	case r.logins || end.Equal(start):
		m.addSession(r.Line, start, end)
	default:
		m.addPresence(start, end)
	}
	return nil
}

var (
	words = regexp.MustCompile(`^[(<\[]?\pL[\pL\pM .-]*[)>\]]?$`)
	// placeholder is what a database gives a time that was never set.
	placeholder = regexp.MustCompile(`^(0|(0000|0001|1753|1899|1900|1970|9999)-\d\d-\d\d([ T].*)?)$`)
	openWords   = []string{"active", "open", "ongoing", "running", "online", "current", "inuse", "inprogress", "loggedin", "loggedon"}
)

// isOpen reports whether an end says that there is none yet. An export of log-ins
// says so in any language, but in a trace other words are a mistake.
func (r *sessionReader) isOpen(cell string) bool {
	if isNoValue(cell) || r.logins && r.Columns[sessionEnd].HoldsTimes() && placeholder.MatchString(cell) {
		return true
	}
	return words.MatchString(cell) && (r.logins || slices.Contains(openWords, strings.TrimPrefix(table.FoldName(cell), "still")))
}

// isNoValue reports whether a cell is how an export says that there is none.
func isNoValue(cell string) bool {
	return len(cell) <= 4 && slices.Contains([]string{"", "-", "null", "none", "na", "n/a", "nan", "nat", `\n`}, strings.ToLower(cell))
}

func (r *sessionReader) end(start time.Time, cell string) (time.Time, error) {
	name := r.Columns[sessionEnd][0]
	if name == "end" {
		return r.builder.parseTime(name, cell)
	}
	length, err := r.length(cell)
	if err != nil {
		return time.Time{}, fmt.Errorf("%s %w", name, err)
	}
	end := start.Add(length)
	if err := table.CheckYear(end); err != nil {
		return end, fmt.Errorf("the end %w", err)
	}
	return end, r.builder.observe(end)
}

func (r *sessionReader) length(cell string) (time.Duration, error) {
	if parts := clockLength.FindStringSubmatch(cell); parts != nil {
		return time.ParseDuration(parts[1] + "h" + parts[2] + "m" + parts[3] + "s")
	}
	count, err := r.In.Number(cell)
	switch {
	case err != nil:
		return 0, err
	case r.unit == 0:
		header := strconv.Itoa(r.Index[sessionEnd] + 1)
		return 0, fmt.Errorf("%.60q has no unit; give it with --columns minutes=%s, or seconds or hours", cell, header)
	case count < 0 || count*float64(r.unit) > float64(table.MaxExtent):
		return 0, fmt.Errorf("%.60q is not a length from 0 to %d years", cell, table.MaxYears)
	}
	return time.Duration(count * float64(r.unit)).Round(time.Millisecond), nil
}

// closeOpen adds each session that has no end, with a gap that lasts until the
// machine's next session starts.
func (r *sessionReader) closeOpen() {
	starts := map[*machineLog][]int64{}
	for _, session := range r.open {
		starts[session.machine] = append(starts[session.machine], session.start.UnixNano())
	}
	for m := range starts {
		for _, presence := range m.presences {
			starts[m] = append(starts[m], presence.start)
		}
		slices.Sort(starts[m])
	}
	for _, session := range r.open {
		var until time.Time
		all := starts[session.machine]
		if next, _ := slices.BinarySearch(all, session.start.UnixNano()+1); next < len(all) {
			until = time.Unix(0, all[next])
		}
		session.machine.addUnclosed(session.line, session.start, until)
	}
}
