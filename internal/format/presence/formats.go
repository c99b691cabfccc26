// Package presence reads log-in records and other evidence of people at machines as a
// trace, and writes traces.
package presence

import "sublet/internal/format/table"

// Reader adds a file of one format to a Builder.
type Reader = func(*table.Input, *Builder) error

// Logs lists the formats that systems and programs write, the most distinctive
// first.
func Logs() []table.Format[Reader] {
	return []table.Format[Reader]{
		{Name: "wtmp", What: "binary log-in records", Sniff: sniffWtmp, Read: readWtmp},
		{Name: "wtmpdb", What: "the database of wtmpdb", Sniff: sniffWtmpdb, Read: readWtmpdb},
		{Name: "windows-xml", What: "Windows security events as XML", Sniff: sniffWindowsXML, Read: readWindowsXML},
		{Name: "last", What: "the output of last", Sniff: sniffLast, Read: readLast},
		{Name: "activitywatch", What: "an export from ActivityWatch", Sniff: sniffActivityWatch, Read: readActivityWatch},
		{Name: "windows", What: "Windows security events", Sniff: sniffWindows, Read: readWindows},
	}
}

// Tables lists the formats that are known only by their columns. The last is sublet's own.
func Tables() []table.Format[Reader] {
	return []table.Format[Reader]{
		{Name: "states", What: "a table with a row for each change of state", Sniff: sniffStates, Read: readStates},
		{Name: "sessions", What: "a table with a row for each session", Sniff: sniffSessions, Read: readSessions},
	}
}

// IsBinary reports whether an input is of a format that is not text.
func IsBinary(in *table.Input) bool { return sniffWtmpdb(in) || sniffWtmp(in) }
