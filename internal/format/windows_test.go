package format

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"sublet/internal/format/table"
)

const eventViewerHeader = "\ufeffKeywords,Date and Time,Source,Event ID,Task Category\r\n"

// eventRows spells out events given as "TIME ID ACCOUNT LOGON TYPE", in the
// layout of Event Viewer's messages.
func eventRows(events ...string) (rows []string) {
	for _, event := range events {
		f := append(strings.Fields(event), "", "", "")
		who := fmt.Sprintf("\r\n\tAccount Name:\t\t%s\r\n\tAccount Domain:\t\tLAB\r\n\tLogon ID:\t\t%s\r\n\r\n", f[2], f[3])
		message := "Subject:" + who
		if f[4] != "" {
			message += "Logon Type:\t\t\t" + f[4]
		}
		if f[1] == "4624" {
			message = "Subject:\r\n\tAccount Name:\t\tPC$\r\n\tLogon ID:\t\t0x3E7\r\n\r\nLogon Information:\r\n\tLogon Type:\t\t" + f[4] + "\r\n\r\nNew Logon:" + who
		}
		rows = append(rows, fmt.Sprintf("Audit Success,21/07/2025 %s,Microsoft-Windows-Security-Auditing,%s,Logon,\"%s\"\r\n", f[0], f[1], message))
	}
	return rows
}

// eventsAsXML spells out the same as wevtutil does.
func eventsAsXML(events []string) (xml string) {
	for _, event := range events {
		f := append(strings.Fields(event), "", "", "")
		xml += fmt.Sprintf(`<Event xmlns='http://schemas.microsoft.com/win/2004/08/events/event'><System><EventID>%s</EventID>`+
			`<TimeCreated SystemTime='2025-07-21T%s.0000000Z'/><Computer>pc</Computer></System><EventData><Data Name='SubjectUserName'>PC$</Data>`+
			`<Data Name='TargetUserName'>%s</Data><Data Name='TargetLogonId'>%s</Data><Data Name='LogonType'>%s</Data></EventData></Event>`+"\r\n",
			f[1], f[0], f[2], f[3], f[4])
	}
	return xml
}

func newestFirst(rows []string) string {
	rows = slices.Clone(rows)
	slices.Reverse(rows)
	return eventViewerHeader + strings.Join(rows, "")
}

var (
	windowsEvents = []string{
		"08:00:00 4608", "08:00:01 4624 SYSTEM 0x3E7 5", "08:00:02 4624 DWM-1 0x10 2", "08:30:00 4624 other 0x11 3", "08:30:05 4672",
		"09:00:00 4624 someone 0x20 2", "09:00:00 4624 someone 0x21 2",
		"10:00:00 4624 someone 0x30 2", "10:20:00 4634 someone 0x30 2",
		"12:00:00 4800 someone 0x21",
		"13:00:00 4624 someone 0x40 11", "13:00:00 4624 someone 0x41 7", "13:00:00 4801 someone 0x21", "13:00:00 4634 someone 0x41 7", "13:00:01 4634 someone 0x40 2",
		"15:00:00 4634 someone 0x20 2", "15:00:00 4634 someone 0x21 2",
		"16:00:00 4624 other 0x50 10", "17:00:00 4647 other 0x50",
		"18:00:00 4624 other 0x60 2", "19:00:00 4624 other 0x61 7", "20:00:00 1100", "21:00:00 4608",
	}
	windowsDayRows = eventRows(windowsEvents...)
	windowsDay     = newestFirst(windowsDayRows)
)

func TestLocksAndLogOffsEndAPresenceAndServicesMakeNone(t *testing.T) {
	shuffled := slices.Concat(windowsDayRows[10:], windowsDayRows[:10])
	german := strings.NewReplacer("Keywords,Date and Time,Source,Event ID,Task Category", "Schlüsselwörter,Datum und Uhrzeit,Quelle,Ereignis-ID,Aufgabenkategorie",
		"Account Name", "Kontoname", "Account Domain", "Kontodomäne", "Logon ID", "Anmelde-ID", "Logon Type", "Anmeldetyp", "New Logon", "Neue Anmeldung", "21/07/", "21.07.")
	for _, content := range []string{
		windowsDay, eventViewerHeader + strings.Join(windowsDayRows, ""), newestFirst(shuffled), german.Replace(windowsDay),
		strings.NewReplacer("Name:", "du compte\u00a0:", "ID:\t\t", "ID： ").Replace(windowsDay),
		eventsAsXML(windowsEvents), `<?xml version="1.0" encoding="UTF-16"?><Events>` + eventsAsXML(windowsEvents) + "</Events>",
	} {
		expectRead(t, content, table.Options{Zone: time.UTC, Machine: "pc"}, `
pc 07-21 09:00:00 07-21 12:00:00
pc 07-21 13:00:00 07-21 15:00:00
pc 07-21 16:00:00 07-21 17:00:00
pc 07-21 18:00:00 07-21 18:01:00
pc 07-21 19:00:00 07-21 20:00:00`,
			"pc 07-21 18:01:00 07-21 19:00:00\npc 07-21 20:00:00 07-21 21:00:00",
			"2 rows skipped: log-ons of services", "1 row skipped: log-ons over the network")
	}
}

func TestABootDoesNotEndALogOnThatFollowsAClockSetBack(t *testing.T) {
	rows := eventRows("10:00:00 4608", "09:00:05 4616", "09:01:00 4624 someone 0x20 2", "11:00:00 4647 someone 0x20")
	expectRead(t, newestFirst(rows), table.Options{Zone: time.UTC, Machine: "pc"}, "pc 07-21 09:01:00 07-21 11:00:00", "")
}

func TestPowerShellsExportNamesItsMachines(t *testing.T) {
	const export = `#TYPE System.Diagnostics.Eventing.Reader.EventLogRecord
"Message","Id","MachineName","TimeCreated"
"Subject:
	Account Name:		someone
	Account Domain:		LAB
	Logon ID:		0x20","4800","desk","7/21/2025 1:00:00 PM"
"Subject:
	Account Name:		someone
	Account Domain:		LAB
	Logon ID:		0x20","4801","desk","7/21/2025 9:00:00 AM"
`
	expectRead(t, export, table.Options{Zone: time.UTC}, "desk 07-21 09:00:00 07-21 13:00:00", "", "month first")
	expectRefusal(t, strings.ReplaceAll(export, "0x20", "-")+"Microsoft-Windows-Security-Auditing", table.Options{Zone: time.UTC}, "names no account")
}

func FuzzWindows(f *testing.F) { fuzzPresence(f, "windows", newestFirst(windowsDayRows[8:16])) }

func FuzzWindowsXML(f *testing.F) { fuzzPresence(f, "windows-xml", eventsAsXML(windowsEvents[8:12])) }
