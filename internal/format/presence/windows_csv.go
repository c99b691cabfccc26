package presence

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"sublet/internal/format/table"
)

var (
	eventTimeColumn = table.Column{"time", "date and time", "time created", "time generated", "timestamp", "date time"}
	eventIDColumn   = table.Column{"event", "event id", "id"}
	messageColumn   = table.Column{"message", "description", "details"}
	categoryColumn  = table.Column{"task category"}

	logonID         = regexp.MustCompile(`^0x[[:xdigit:]]+$`)
	labelledLogonID = regexp.MustCompile(`[:：]\s+0x[[:xdigit:]]+`)
	// messageBreak separates labels from values, also where a message's lines were joined.
	messageBreak = regexp.MustCompile(`\s*[\n\t]\s*|  +`)
	afterLabel   = strings.NewReplacer(": ", ":\t", "：", ":\t")
)

func sniffWindows(in *table.Input) bool {
	return isEventViewers(in) || in.HasHeader(eventTimeColumn, eventIDColumn) && (in.HasHeader(categoryColumn) ||
		strings.Contains(in.Head, "Microsoft-Windows-Security-Auditing") || labelledLogonID.MatchString(in.Head))
}

// isEventViewers recognises Event Viewer's export by the order of the columns, since
// it translates the header.
func isEventViewers(in *table.Input) bool {
	for _, cells := range in.HeadRows {
		if strings.HasPrefix(table.CellAt(cells, 2), "Microsoft-Windows-") && table.LooksLikeTime(cells[1]) {
			return true
		}
	}
	return false
}

func readWindows(in *table.Input, b *Builder) error {
	if !in.HasHeader(eventTimeColumn, eventIDColumn) && isEventViewers(in) {
		in.Columns = map[string]string{"time": "2", "event": "4", "message": "6"}
	}
	rows, err := in.Table([]table.Column{eventTimeColumn, eventIDColumn}, messageColumn, MachineColumn)
	if err != nil {
		return err
	}
	if !rows.Has(2) {
		// Event Viewer gives the message no header. It follows the other columns,
		// and a spreadsheet gives it an empty one.
		rows.Index[2] = slices.Index(rows.Names, "")
		if !rows.Has(2) {
			rows.Index[2] = len(rows.Names)
		}
	}
	log := windowsLog{}
	if err := rows.Each(func(cells []string) error {
		return log.add(b, rows.Line, cells[3], cells[0], cells[1], messageFields(cells[1], cells[2]))
	}); err != nil {
		return err
	}
	log.finish()
	return nil
}

// messageFields reads a message by the order of its fields, which is the same in every
// language: a security ID, an account, its domain, a logon ID and a logon type.
func messageFields(id, message string) (f windowsFields) {
	action := windowsActions[id]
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
			values[last] = part
			if logonID.MatchString(part) {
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
	f = windowsFields{sid: table.CellAt(values, at-3), account: table.CellAt(values, at-2), logon: values[at]}
	f.logonType = cmp.Or(table.CellAt(after, 0), table.CellAt(after, 1))
	return f
}
