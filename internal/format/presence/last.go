package presence

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"sublet/internal/format/table"
	"sublet/internal/format/text"
)

const (
	maxLastRows = 5_000_000
	maxLastLine = 1024
	zoneName    = `(?:[A-Z]{3,5}|[+-]\d{2,4})`
	// lastStamp is a time in any of last's forms. macOS may put the day first.
	lastStamp = `(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) (?:[A-Z][a-z]{2} \d\d?|\d\d? [A-Z][a-z]{2})(?: \d{4})? \d\d:\d\d(?::\d\d)?(?: ` + zoneName + `)?(?: \d{4}\b)?` +
		`|\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:Z|[+-]\d\d:?\d\d))`
)

var (
	lastLine = text.LazyPattern(`^(\S+) (?:(\S+) )?(?:.*? )??(` + lastStamp + `)` +
		`(?: - (?:(` + lastStamp + `|\d\d:\d\d)|(down|shutdown|crash))(?: \((-?\d[-\d+:]{0,30})\))?| (?:- )?(still|gone)\b.*)?(?: [^ (-]\S*)?$`)
	namedZone = text.LazyPattern(` ` + zoneName + `( \d{4})?$`)
	// timeOfDayAndDash marks a session that could not be read, and so is no title.
	timeOfDayAndDash = text.LazyPattern(`\d:\d\d.* (?:- |still|gone)`)
	errNotLast       = errors.New("this is not a line of last's output; save it afresh with `LC_ALL=C last -F`")
	errTooManyLogins = fmt.Errorf("more than %d rows, which is the limit; split the file", maxLastRows)
	lastBegins       = text.LazyPattern(`^\S+ begins (` + lastStamp + `)$`)
)

// lastRow is a line of last's output.
type lastRow struct {
	line     int
	role     lastRole
	terminal string
	// from and to are as they are written. A short row's to is a time of day.
	from, to string
	// cause is down, crash or still, if the row has no to.
	cause  string
	length time.Duration
	// short is set if the row's times have no seconds.
	short bool
	// closed is set if the end is a recorded log-out or shutdown, and exact if nothing
	// else can have taken the place of one.
	closed, exact bool
	start, end    time.Time
}

type lastRole uint8

const (
	lastPerson lastRole = iota
	lastService
	lastBoot
	lastShutdown
	lastOther
)

func collapseSpace(line string) string { return strings.Join(strings.Fields(line), " ") }

func sniffLast(in *table.Input) bool {
	const titleLines = 10
	lines := in.HeadLines()
	return slices.ContainsFunc(lines[:min(len(lines), titleLines)], func(line string) bool {
		parts := lastLine().FindStringSubmatch(collapseSpace(line))
		hasEnding := parts != nil && (parts[6] != "" || parts[7] != "" || parts[5] == "crash" || parts[1] == "reboot")
		return hasEnding || lastBegins().MatchString(collapseSpace(line))
	})
}

func readLast(in *table.Input, b *Builder) error {
	m, err := b.machine("")
	if err != nil {
		return err
	}
	rows, begins, err := scanLast(in)
	if err != nil {
		return err
	}
	if err := addYears(in, rows, begins); err != nil {
		return err
	}
	for i := range rows {
		if err := rows[i].resolve(in); err != nil {
			return in.At(rows[i].line, err)
		}
	}
	return addLastRows(m, rows)
}

// scanLast returns the rows, and the time in the closing line, if there is one.
func scanLast(in *table.Input) (rows []lastRow, begins string, err error) {
	others := 0
	_, err = in.EachLine(func(number int, raw []byte) error {
		line := collapseSpace(string(raw))
		switch {
		case number > table.MaxRows:
			return table.ErrTooManyRows
		case line == "":
			return nil
		case len(line) > maxLastLine:
			return errNotLast
		}
		if parts := lastBegins().FindStringSubmatch(line); parts != nil {
			begins = namedZone().ReplaceAllString(parts[1], "$1")
			return nil
		}
		parts := lastLine().FindStringSubmatch(line)
		switch {
		case len(rows) == maxLastRows:
			return errTooManyLogins
		case parts != nil:
			rows = append(rows, parseLastRow(in, number, parts))
		case (len(rows) == 0 || begins != "") && others < table.MaxTitleLines && !timeOfDayAndDash().MatchString(line):
			others++
			in.Skip(number, "lines above or below the table")
		default:
			return errNotLast
		}
		return nil
	})
	return rows, begins, err
}

func parseLastRow(in *table.Input, line int, parts []string) lastRow {
	row := lastRow{line: line, terminal: parts[2], from: parts[3], to: parts[4], cause: parts[5], short: strings.Count(parts[3], ":") == 1}
	if row.to == "" && row.cause == "" {
		row.cause = "still"
	}
	row.length = lastLength(parts[6])
	// BSD has "boot time" and "old time", and Solaris "reboot system down".
	account, event := parts[1], parts[2] == "time" || parts[2] == "system"
	switch {
	case account == "shutdown", event && strings.Contains(parts[0], " system down "),
		account == "runlevel" && (strings.Contains(parts[0], "lvl 0") || strings.Contains(parts[0], "lvl 6")):
		row.role = lastShutdown
	case account == "reboot", event && (account == "boot" || strings.Contains(parts[0], " system boot ")):
		row.role = lastBoot
	case event, account == "runlevel", account == "date", account == "soft-reb", account == "soft-reboot":
		row.role = lastOther
	case isService(in, account):
		row.role = lastService
	}
	return row
}

// lastLength reads [DAYS+]HH:MM[:SS], or FreeBSD's seconds. It gives -1 for one that is
// negative, which versions of last spell in several ways, and wtmpdb wraps around.
func lastLength(text string) time.Duration {
	if seconds, err := strconv.ParseUint(text, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	var days, hours, minutes uint16
	if !strings.Contains(text, "+") {
		text = "0+" + text
	}
	if _, err := fmt.Sscanf(text, "%d+%d:%d", &days, &hours, &minutes); err != nil {
		return -1
	}
	return time.Duration(days)*24*time.Hour + time.Duration(hours)*time.Hour + time.Duration(minutes)*time.Minute
}

var epochYear = text.LazyPattern(`\b19(69|70)\b`)

// resolve turns a row's times into instants. Its from has a year by now, or is empty if
// none fits.
func (r *lastRow) resolve(in *table.Input) (err error) {
	switch {
	case r.from == "":
	case epochYear().MatchString(r.from):
		r.start, _ = in.ParseLoosely(r.from)
	default:
		if r.start, err = in.Time(r.from); err != nil {
			return fmt.Errorf("the log-in %w", err)
		}
	}
	r.end = r.start.Add(max(0, r.length))
	switch {
	case r.role != lastPerson && r.role != lastBoot, r.to == "", epochYear().MatchString(r.to):
		return nil
	case len(r.to) > len("15:04"):
		r.end, err = r.fullEnd(in)
	case r.length < 0 && r.role == lastPerson:
		r.cause = "still"
		return nil
	case r.length < 0 || r.end.Year() < table.FirstYear || r.end.Year() > table.LastYear:
		return nil
	default:
		r.end, err = nearestClock(r.end, r.to)
	}
	if err == nil {
		err = table.CheckYear(r.end)
	}
	if r.closed = err == nil; !r.closed {
		return fmt.Errorf("the log-out %w", err)
	}
	return nil
}

// fullEnd reads a log-out that has a date. If its time came twice, the
// session's length tells which is meant.
func (r *lastRow) fullEnd(in *table.Input) (time.Time, error) {
	end, err := in.Time(r.to)
	if !errors.Is(err, table.ErrRepeated) {
		return end, err
	}
	clock, err := table.ParseTime(r.to, time.UTC)
	if err != nil {
		return end, err
	}
	return nearest(table.Instants(clock, in.Zone), r.end), nil
}

// nearestClock returns the instant nearest to about at which its zone's clock
// shows a time of day.
func nearestClock(about time.Time, timeOfDay string) (time.Time, error) {
	shown, err := time.Parse("15:04", timeOfDay)
	if err != nil {
		return about, fmt.Errorf("%q %w", timeOfDay, table.ErrNoSuchDay)
	}
	var candidates []time.Time
	for day := about.Day() - 1; day <= about.Day()+1; day++ {
		clock := time.Date(about.Year(), about.Month(), day, shown.Hour(), shown.Minute(), 0, 0, time.UTC)
		candidates = append(candidates, table.Instants(clock, about.Location())...)
	}
	return nearest(append(candidates, about.Add(24*time.Hour)), about), nil
}

func nearest(candidates []time.Time, to time.Time) time.Time {
	return slices.MinFunc(candidates, func(a, b time.Time) int { return int((a.Sub(to).Abs() - b.Sub(to).Abs()) / time.Second) })
}
