package table

import (
	"fmt"
	"slices"
	"time"
)

// Options resolve what is ambiguous in a file. With the zero value, the file's
// own evidence decides, and an ambiguity that remains is an error that names the flag.
type Options struct {
	// Format is one of format.Names, or empty to detect it.
	Format string
	// Columns maps a wanted column to its header in the file, or to its number
	// from 1.
	Columns map[string]string
	// Sheet names a workbook's sheet.
	Sheet string
	// Zone is that of times with no offset.
	Zone     *time.Location
	Repeated RepeatedHour
	Dates    DateOrder
	// Year is one in which a file whose dates have none has rows.
	Year    int
	Decimal DecimalMark
	// Machine is the name for a file that names no machine.
	Machine string
	// Services are accounts that are not people, besides the well-known ones.
	Services []string
	// LongestSession is the longest log-in that counts as presence. Zero means
	// 12 hours, and no limit for a trace, which lists presences and not log-ins.
	LongestSession time.Duration
}

// DateOrder says how to read a date like 03/04/2025.
type DateOrder string

// The orders of a date that ends in its year.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

// RepeatedHour says which instant is meant by a local time that came twice,
// when the clocks went back.
type RepeatedHour string

// The two instants of a repeated time.
const (
	Earlier RepeatedHour = "earlier"
	Later   RepeatedHour = "later"
)

// DecimalMark says how to read a number like 1,234.
type DecimalMark string

// The marks that stand before decimals. The other one then marks thousands.
const (
	DecimalPoint DecimalMark = "point"
	DecimalComma DecimalMark = "comma"
)

// Summary tells how a file was read, so that nothing is assumed or left out
// silently.
type Summary struct {
	// What describes the format, as in "the output of last".
	What string
	// Notes are sentences on what the file's own evidence decided.
	Notes []string
	// Tallies count the rows that were not taken as they stand.
	Tallies []Tally
}

// Tally counts the rows that were treated alike.
type Tally struct {
	// Treatment completes "3 rows ...", as in "skipped: job steps".
	Treatment string
	Rows      int
	// File and Line are the place of the first.
	File string
	Line int
}

// Notef adds a note, once.
func (s *Summary) Notef(format string, args ...any) {
	// Each file of a folder may have its own evidence.
	const most = 12
	if len(s.Notes) > most {
		return
	}
	note := fmt.Sprintf(format, args...)
	if slices.Contains(s.Notes, note) {
		return
	}
	if len(s.Notes) == most {
		note = "There is more of the kind; convert each file by itself to see it."
	}
	s.Notes = append(s.Notes, note)
}

func (t Tally) String() string {
	rows, place := "1 row", t.File
	if t.Rows != 1 {
		rows = fmt.Sprint(t.Rows, " rows")
	}
	if t.Line > 0 {
		place = fmt.Sprintf("%s:%d", t.File, t.Line)
	}
	return fmt.Sprintf("%s %s (first at %s).", rows, t.Treatment, place)
}
