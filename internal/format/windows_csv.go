package format

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

var (
	eventTimeColumn = column{"time", "date and time", "time created", "time generated", "timestamp", "date time"}
	eventIDColumn   = column{"event", "event id", "id"}
	messageColumn   = column{"message", "description", "details"}
	categoryColumn  = column{"task category"}

	logonID         = regexp.MustCompile(`^0x[[:xdigit:]]+$`)
	labelledLogonID = regexp.MustCompile(`[:：]\s+0x[[:xdigit:]]+`)
	// messageBreak parts labels from values, also where a message's lines were joined.
	messageBreak = regexp.MustCompile(`\s*[\n\t]\s*|  +`)
	afterLabel   = strings.NewReplacer(": ", ":\t", "：", ":\t")
)

func sniffWindows(in *Input) bool {
	return in.isEventViewers() || in.hasHeader(eventTimeColumn, eventIDColumn) && (in.hasHeader(categoryColumn) ||
		strings.Contains(in.head, "Microsoft-Windows-Security-Auditing") || labelledLogonID.MatchString(in.head))
}

// isEventViewers knows its export by the order of the columns, since it translates the header.
func (in *Input) isEventViewers() bool {
	for _, cells := range in.headRows {
		if strings.HasPrefix(cellAt(cells, 2), "Microsoft-Windows-") && looksLikeTime(cells[1]) {
			return true
		}
	}
	return false
}

func readWindows(in *Input, book *logbook) error {
	if !in.hasHeader(eventTimeColumn, eventIDColumn) && in.isEventViewers() {
		in.Columns = map[string]string{"time": "2", "event": "4", "message": "6"}
	}
	rows, err := in.table([]column{eventTimeColumn, eventIDColumn}, messageColumn, machineColumn)
	if err != nil {
		return err
	}
	if !rows.has(2) {
		// Event Viewer gives the message no header. It follows the other columns,
		// and a spreadsheet gives it an empty one.
		if rows.index[2] = slices.Index(rows.names, ""); !rows.has(2) {
			rows.index[2] = len(rows.names)
		}
	}
	log := newWindowsLog(book)
	if err := rows.each(func(cells []string) error {
		return log.add(rows.line, cells[3], cells[0], cells[1], messageFields(cells[1], cells[2]))
	}); err != nil {
		return err
	}
	log.enter()
	return nil
}

// messageFields reads a message by the order of its fields, which is the same in every
// language: a security ID, an account, its domain, a logon ID and a logon type.
func messageFields(id, message string) (f windowsFields) {
	action := windowsActionOf(id)
	if action == 0 {
		return f
	}
	var values []string
	var logons []int
	for _, part := range messageBreak.Split(afterLabel.Replace(message), -1) {
		switch last := len(values) - 1; {
		case strings.HasSuffix(part, ":"):
			values = append(values, "")
		case last >= 0 && values[last] == "":
			if values[last] = part; logonID.MatchString(part) {
				logons = append(logons, last)
			}
		}
	}
	// The first in a log-on is that of whoever asked for it.
	own := 0
	if action == windowsLogon {
		own = 1
	}
	if len(logons) <= own {
		return f
	}
	at, after := logons[own], values[logons[0]+1:]
	f = windowsFields{sid: cellAt(values, at-3), account: cellAt(values, at-2), logon: values[at]}
	f.logonType = cmp.Or(cellAt(after, 0), cellAt(after, 1))
	return f
}
