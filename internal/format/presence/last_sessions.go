package presence

import (
	"slices"
	"time"

	"sublet/internal/format/table"
)

// maxReloginSession is the longest session that may end in the very minute of the next
// log-in on its terminal, and still be believed to have had a log-out.
const maxReloginSession = 4 * time.Hour

// terminalStart is a log-in on a terminal.
type terminalStart struct {
	terminal string
	unix     int64
}

// addLastRows adds the rows as their wtmp records would be added.
func addLastRows(m *machineLog, rows []lastRow) error {
	dateBoots(rows)
	var power powerLog
	logins := map[terminalStart]bool{}
	for i := range rows {
		row := &rows[i]
		if err := row.observe(m.builder); err != nil {
			return m.builder.in.At(row.line, err)
		}
		switch row.role {
		case lastPerson, lastService:
			logins[terminalStart{row.terminal, row.start.Unix()}] = true
			power.logins = append(power.logins, row.start)
		case lastShutdown:
			power.shutdowns = append(power.shutdowns, row.start)
		case lastBoot:
			if row.isDated() {
				power.boots = append(power.boots, row.start)
			}
			// A boot's row ends at the next shutdown, which only -x lists.
			if row.closed {
				power.shutdowns = append(power.shutdowns, row.end)
			}
		case lastOther:
			m.builder.in.Skip(row.line, systemRecords)
		}
	}
	power.addDowntime(m)
	for _, row := range rows {
		switch row.role {
		case lastService:
			m.builder.in.Skip(row.line, serviceLogins)
		case lastPerson:
			if seatedTerminal.MatchString(row.terminal) {
				m.builder.seated++
			}
			row.addSession(m, power, !row.exact && logins[terminalStart{row.terminal, row.end.Unix()}])
		default:
		}
	}
	return nil
}

func (r *lastRow) isDated() bool { return table.CheckYear(r.start) == nil }

// observe gives the builder the row's times. One from before the clock was set tells
// nothing, unless it is a boot.
func (r *lastRow) observe(b *Builder) error {
	if !r.isDated() && r.role != lastBoot {
		r.role = lastOther
	}
	if r.role == lastOther {
		return nil
	}
	if r.isDated() {
		if err := b.observe(r.start); err != nil {
			return err
		}
	}
	if r.closed {
		return b.observe(r.end)
	}
	return nil
}

// dateBoots corrects the boots that were recorded before the clock was set, as on a
// machine with no battery for it. Such a boot seems older than the row before it,
// and is taken to be at the first log-in after it.
func dateBoots(rows []lastRow) {
	var dated []int
	falls := 0
	for i, row := range rows {
		if row.role == lastBoot || row.role == lastOther || !row.isDated() {
			continue
		}
		if len(dated) > 0 {
			falls += rows[dated[len(dated)-1]].start.Compare(row.start)
		}
		dated = append(dated, i)
	}
	for i := range rows {
		if rows[i].role != lastBoot {
			continue
		}
		var newer, older time.Time
		below, _ := slices.BinarySearch(dated, i)
		if below > 0 {
			newer = rows[dated[below-1]].start
		}
		if below < len(dated) {
			older = rows[dated[below]].start
		}
		if falls < 0 {
			newer, older = older, newer
		}
		// Neighbours that are out of order are the ends of two files.
		inOrder := newer.IsZero() || !newer.Before(older)
		if !rows[i].isDated() || inOrder && older.Sub(rows[i].start) > time.Minute {
			rows[i].start = newer
		}
	}
}

// addSession adds a person's session. Where a log-out is missing, last shows the next
// log-in on the same terminal in its place; followed says that there is one at
// the row's end.
func (r *lastRow) addSession(m *machineLog, power powerLog, followed bool) {
	switch {
	case r.cause == "still", r.cause == "crash" && r.length <= 0:
		m.addUnclosed(r.line, r.start, firstFrom(power.boots, r.start.Add(time.Minute)))
		return
	case r.cause == "crash":
		m.addUnclosed(r.line, r.start, r.exactEnd(power.boots))
		return
	case r.cause != "":
		r.end = r.exactEnd(power.shutdowns)
	case r.short && (r.length <= maxReloginSession || r.terminal == "console"):
		// macOS logs root in at the console as soon as a user has left it.
	case followed && r.end.After(r.start):
		m.addUnclosed(r.line, r.start, r.end)
		return
	}
	if r.short && r.end.Equal(r.start) {
		r.end = r.start.Add(time.Minute)
	}
	m.addSession(r.line, r.start, r.end)
}

// exactEnd returns the event at which a row ends, which its length gives only to
// the minute.
func (r *lastRow) exactEnd(events []time.Time) time.Time {
	if at := firstFrom(events, r.end); !at.IsZero() && at.Sub(r.end) <= time.Minute {
		return at
	}
	return r.end
}
