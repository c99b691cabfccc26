package format

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	machineColumn = column{"machine", "machine name", "machine id", "host", "hostname", "computer", "computer name",
		"workstation", "station", "station name", "pc", "pc name", "device", "device name", "node", "desktop"}
	startColumn = column{"start", "start time", "started", "started at", "session start", "begin", "login time", "logon time",
		"login", "logon", "logged in", "sign in", "time in", "from", "start date", "login date"}
	endColumn = column{"end", "end time", "ended", "ended at", "session end", "finish", "stop", "logout time", "logoff time",
		"logout", "logoff", "logged out", "sign out", "time out", "to", "end date", "logout date"}
	userColumn = column{"user", "user name", "account", "account name"}

	// lengthColumns can stand in for the end. The last has no unit, so its cells must.
	lengthColumns = []column{
		{"seconds", "duration s", "duration sec", "duration seconds"},
		{"minutes", "duration min", "duration mins", "duration minutes"},
		{"hours", "duration h", "duration hours"},
		{"duration", "length"},
	}
	lengthUnits = []time.Duration{time.Second, time.Minute, time.Hour, 0}
	clockLength = regexp.MustCompile(`^(\d{1,5}):([0-5]\d):([0-5]\d(?:\.\d+)?)$`)
)

// The places of a session's cells.
const (
	sessionStart = iota
	sessionEnd
	sessionMachine
	sessionUser
)

func sniffSessions(in *Input) bool {
	// Job logs have a start and an end too.
	if in.hasHeader(column{"job id", "job id raw"}, startColumn) {
		return false
	}
	ending, _ := in.sessionEnding()
	return in.hasHeader(startColumn, ending)
}

// sessionEnding returns the column that tells when a session ended, with its
// unit if it is a length.
func (in *Input) sessionEnding() (column, time.Duration) {
	if !in.hasHeader(startColumn, endColumn) {
		for i, length := range lengthColumns {
			if in.hasHeader(startColumn, length) {
				return length, lengthUnits[i]
			}
		}
	}
	return endColumn, 0
}

// sessionReader reads a trace, or an export with a row for each log-in.
type sessionReader struct {
	*table
	book *logbook
	unit time.Duration
	// logins is set if the rows are log-ins, which may have been left open.
	logins bool
	// open are the sessions with no end.
	open []openSession
}

type openSession struct {
	machine *machineLog
	line    int
	start   time.Time
}

func readSessions(in *Input, book *logbook) error {
	ending, unit := in.sessionEnding()
	if !in.hasHeader(startColumn, ending) {
		return in.noHeader([]column{machineColumn, startColumn, endColumn})
	}
	rows, err := in.machineTable(startColumn, ending)
	if err != nil {
		return err
	}
	in.settleDecimal(rows.layout, sessionEnd)
	r := sessionReader{table: rows, book: book, unit: unit, logins: in.LongestSession > 0 || listsLogins(rows)}
	if err := rows.eachSparse(1, r.row); err != nil {
		return err
	}
	r.closeOpen()
	return nil
}

// listsLogins tells an export of log-ins from a trace, by its header.
func listsLogins(rows *table) bool {
	start, machine := cellAt(rows.names, rows.index[sessionStart]), cellAt(rows.names, rows.index[sessionMachine])
	return strings.HasPrefix(start, "log") || strings.HasPrefix(start, "sign") || rows.has(sessionUser) && machine != "machine"
}

// machineTable opens a table whose cells are those of two columns, the machine
// and the user. One with no machine column is refused, unless the user or a folder
// has said whose it is: its machines may be under a header that is not known, and
// would be merged into one.
func (in *Input) machineTable(first, second column) (*table, error) {
	if in.hasHeader(first, second, machineColumn) {
		return in.table([]column{first, second, machineColumn}, userColumn)
	}
	rows, err := in.table([]column{first, second}, machineColumn, userColumn)
	if err == nil && in.Machine == "" {
		err = in.at(max(1, rows.above), errors.New("found no machine column; name it with --columns machine=HEADER, or, if all rows are of one machine, name that with --machine-name"))
	}
	return rows, err
}

func (r *sessionReader) row(cells []string) error {
	if r.has(sessionMachine) && cells[sessionMachine] == "" {
		return errors.New("the row has no machine")
	}
	if r.has(sessionUser) && r.in.isService(cells[sessionUser]) {
		r.skip(notPeople)
		return nil
	}
	m, err := r.book.machine(cells[sessionMachine])
	if err != nil {
		return err
	}
	start, err := r.book.time("start", cells[sessionStart])
	if err != nil {
		return err
	}
	if r.saysOpen(cells[sessionEnd]) {
		r.open = append(r.open, openSession{m, r.line, start})
		return nil
	}
	end, err := r.end(start, cells[sessionEnd])
	if next := end.AddDate(0, 0, 1); err == nil && end.Before(start) && r.dates.shareADate() && next.Sub(start) <= cmp.Or(r.in.LongestSession, longestSession) {
		r.in.Summary.tally("read as ending on the next day: sessions that pass midnight", r.in.Name, r.line)
		end, err = next, r.book.see(next)
	}
	switch {
	case err != nil:
		return err
	case end.Before(start):
		return fmt.Errorf("end %s is not after start %s", cells[sessionEnd], cells[sessionStart])
	case r.logins || end.Equal(start):
		r.book.session(m, r.line, start, end)
	default:
		r.book.presence(m, start, end)
	}
	return nil
}

var (
	words = regexp.MustCompile(`^[(<\[]?\pL[\pL\pM .-]*[)>\]]?$`)
	// placeholder is what a database gives a time that was never set.
	placeholder = regexp.MustCompile(`^(0|(0000|0001|1753|1899|1900|1970|9999)-\d\d-\d\d([ T].*)?)$`)
	openWords   = []string{"active", "open", "ongoing", "running", "online", "current", "inuse", "inprogress", "loggedin", "loggedon"}
)

// saysOpen reports whether an end says that there is none yet. An export of log-ins
// says so in any language, but in a trace other words are a mistake.
func (r *sessionReader) saysOpen(cell string) bool {
	if isNoValue(cell) || r.logins && r.columns[sessionEnd].holdsTimes() && placeholder.MatchString(cell) {
		return true
	}
	return words.MatchString(cell) && (r.logins || slices.Contains(openWords, strings.TrimPrefix(foldName(cell), "still")))
}

// isNoValue reports whether a cell is how an export says that there is none.
func isNoValue(cell string) bool {
	return len(cell) <= 4 && slices.Contains([]string{"", "-", "null", "none", "na", "n/a", "nan", "nat", `\n`}, strings.ToLower(cell))
}

func (r *sessionReader) end(start time.Time, cell string) (time.Time, error) {
	name := r.columns[sessionEnd][0]
	if name == "end" {
		return r.book.time(name, cell)
	}
	length, err := r.length(cell)
	if err != nil {
		return time.Time{}, fmt.Errorf("%s %w", name, err)
	}
	end := start.Add(length)
	if err := checkYear(end); err != nil {
		return end, fmt.Errorf("the end %w", err)
	}
	return end, r.book.see(end)
}

func (r *sessionReader) length(cell string) (time.Duration, error) {
	if parts := clockLength.FindStringSubmatch(cell); parts != nil {
		return time.ParseDuration(parts[1] + "h" + parts[2] + "m" + parts[3] + "s")
	}
	count, err := r.in.number(cell)
	switch {
	case err != nil:
		return 0, err
	case r.unit == 0:
		header := strconv.Itoa(r.index[sessionEnd] + 1)
		return 0, fmt.Errorf("%.60q has no unit; give it with --columns minutes=%s, or seconds or hours", cell, header)
	case count < 0 || count*float64(r.unit) > float64(maxYears*year):
		return 0, fmt.Errorf("%.60q is not a length from 0 to %d years", cell, maxYears)
	}
	return time.Duration(count * float64(r.unit)).Round(time.Millisecond), nil
}

// closeOpen ends the doubt about each session with no end where the machine's
// next session starts.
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
		r.book.unended(session.machine, session.line, session.start, until)
	}
}
