package table

import (
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	delimiters = ",;\t|"
	// MaxTitleLines is how many lines that are not blank may stand above a table.
	MaxTitleLines = 100
)

// Column is a wanted column: its name, and then its aliases.
type Column []string

// HoldsTimes reports whether the column's cells are instants, which a table
// rewrites with the year first.
func (c Column) HoldsTimes() bool {
	return slices.Contains([]string{"time", "start", "end", "arrival", "submit", "until"}, c[0])
}

// Layout is where a table's wanted columns stand.
type Layout struct {
	Delimiter rune
	// Above counts the lines before the first row, with the header.
	Above int
	// Names are the header's, folded. They are nil if there is no header.
	Names []string
	// Index gives each wanted column's place in a row, or -1.
	Index []int
}

// Has reports whether the file has the wanted column of this index.
func (l *Layout) Has(column int) bool { return l.Index[column] >= 0 }

// Header returns the folded header of a wanted column, or "" if there is none.
func (l *Layout) Header(column int) string { return CellAt(l.Names, l.Index[column]) }

// NewCSV returns a reader that takes rows of any length, and reuses their slice.
func NewCSV(r io.Reader, delimiter rune) *csv.Reader {
	rows := csv.NewReader(r)
	rows.Comma, rows.FieldsPerRecord, rows.ReuseRecord = delimiter, -1, true
	rows.TrimLeadingSpace = delimiter != '\t'
	return rows
}

// HeadRows yields each line of the head, split in each way that it can be.
func (in *Input) HeadRows(yield func(Layout, []string) bool) {
	filled := 0
	for i, line := range in.HeadLines() {
		if strings.Trim(line, delimiters+" ") == "" {
			continue
		}
		filled++
		if filled > MaxTitleLines {
			return
		}
		for _, delimiter := range delimiters {
			if !strings.ContainsRune(line, delimiter) {
				continue
			}
			// The line may end inside a quoted cell, and the cells before it still count.
			cells, _ := NewCSV(strings.NewReader(line), delimiter).Read()
			if !yield(Layout{Delimiter: delimiter, Above: i}, cells) {
				return
			}
		}
	}
}

// HasHeader reports whether the input is a table with all these columns.
func (in *Input) HasHeader(columns ...Column) bool {
	_, found := in.FindLayout(columns, len(columns))
	return found
}

// FindLayout looks for a header with the first so many columns. If --columns
// gives all of those by number, the first row with a date will do instead.
func (in *Input) FindLayout(columns []Column, required int) (Layout, bool) {
	numbered := !slices.ContainsFunc(columns[:required], func(c Column) bool { return in.columnNumber(c) == 0 })
	for found, cells := range in.HeadRows {
		if numbered && !slices.ContainsFunc(cells, LooksLikeTime) {
			continue
		}
		if !numbered {
			found.Above++
			for _, cell := range cells {
				found.Names = append(found.Names, FoldName(cell))
			}
		}
		for i, wanted := range columns {
			at := in.ColumnIndex(wanted, found.Names)
			if i < required && (at < 0 || at >= len(cells)) {
				break
			}
			found.Index = append(found.Index, at)
		}
		if len(found.Index) == len(columns) {
			return found, true
		}
	}
	return Layout{}, false
}

// mapping returns what --columns says of a column, under any of its names.
func (in *Input) mapping(wanted Column) string {
	for _, key := range slices.Sorted(maps.Keys(in.Columns)) {
		if wanted.HasName(key) {
			return in.Columns[key]
		}
	}
	return ""
}

// HasName reports whether a name is one of the column's, however it is spaced or cased.
func (c Column) HasName(name string) bool {
	return slices.ContainsFunc(c, func(own string) bool { return FoldName(own) == FoldName(name) })
}

func (in *Input) columnNumber(wanted Column) int {
	number, _ := strconv.ParseUint(in.mapping(wanted), 10, 16)
	return int(number)
}

// ColumnIndex returns the index of a column among a header's names, or -1.
func (in *Input) ColumnIndex(wanted Column, names []string) int {
	if number := in.columnNumber(wanted); number > 0 {
		return number - 1
	}
	if header := in.mapping(wanted); header != "" {
		return slices.Index(names, FoldName(header))
	}
	for _, name := range wanted {
		name = FoldName(name)
		if at := slices.IndexFunc(names, func(own string) bool {
			rest, begins := strings.CutPrefix(own, name)
			return begins && (rest == "" || wanted.HoldsTimes() && (rest == "utc" || rest == "local"))
		}); at >= 0 {
			return at
		}
	}
	return -1
}

// CheckLayout refuses a header that can be read in two ways, and a part of
// --columns that had no effect.
func (in *Input) CheckLayout(found Layout, columns []Column) error {
	for i, at := range found.Index {
		switch chosen := in.mapping(columns[i]); {
		case at < 0 && chosen != "":
			return fmt.Errorf("there is no column %q, which --columns names", chosen)
		case at >= 0 && at < len(found.Names) && in.columnNumber(columns[i]) == 0 && slices.Contains(found.Names[at+1:], found.Names[at]):
			return fmt.Errorf("two columns are named %q; %s", found.Names[at],
				in.remedy(fmt.Sprintf("choose one by its number, as in --columns %s=%d", columns[i][0], at+1), "rename or remove one"))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(in.Columns)) {
		if !slices.ContainsFunc(columns, func(c Column) bool { return c.HasName(key) }) {
			return fmt.Errorf("--columns names %q, and the columns that are read are %s", key, columnNames(columns))
		}
	}
	return nil
}

// FoldName makes "Start Time", "start_time" and "StartTime" the same.
func FoldName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

func columnNames(columns []Column) string {
	var names []string
	for _, c := range columns {
		names = append(names, c[0])
	}
	return strings.Join(names, ",")
}

// NoHeader returns the error for a file that lacks the columns.
func (in *Input) NoHeader(columns []Column) error {
	header := columnNames(columns)
	if in.FirstLine() == "" {
		return in.At(1, fmt.Errorf("the file is empty; it should begin with the header %s", header))
	}
	remedy := fmt.Sprintf(". Give their headers or numbers with --columns, as in --columns %s=1, or name another format with --format", columns[0][0])
	return in.At(1, fmt.Errorf("found no header with the columns %s; the file begins %.60q%s", header, in.FirstLine(), in.remedy(remedy, "")))
}

// Units are the ways in which a header may end, as in "Run time (min)".
type Units[T any] []struct {
	endings string
	unit    T
}

// LengthUnits are the units of a length of time.
var LengthUnits = Units[time.Duration]{
	{"s sec secs seconds", time.Second}, {"min mins minutes", time.Minute}, {"h hr hrs hours", time.Hour}, {"ms", time.Millisecond},
}

// MemoryUnits are the units of memory, in KB.
var MemoryUnits = Units[float64]{{"kb kib", 1}, {"mb mib", 1 << 10}, {"gb gib", 1 << 20}, {"bytes", 1.0 / 1024}}

// Column returns a column that has each name, alone or with a unit.
func (units Units[T]) Column(names ...string) Column {
	var all Column
	for _, name := range names {
		all = append(all, name)
		for _, unit := range units {
			for ending := range strings.FieldsSeq(unit.endings) {
				all = append(all, name+"_"+ending)
			}
		}
	}
	return all
}

// Find returns the unit that --columns names, as in run_min=Dauer, or else
// the one that the header does.
func (units Units[T]) Find(in *Input, header string, wanted Column) (unit T, found bool) {
	for _, key := range slices.Sorted(maps.Keys(in.Columns)) {
		if unit, found = units.suffix(FoldName(key), wanted); found && wanted.HasName(key) {
			return unit, true
		}
	}
	return units.suffix(header, wanted)
}

// suffix returns the unit that a folded header ends in. The longest ending
// counts, since "hours" also ends in "s". A single letter is a unit only after
// one of the column's names.
func (units Units[T]) suffix(header string, wanted Column) (unit T, found bool) {
	longest := 0
	for _, candidate := range units {
		for ending := range strings.FieldsSeq(candidate.endings) {
			name, ends := strings.CutSuffix(header, ending)
			if ends && len(ending) > longest && (len(ending) > 2 || slices.Contains([]string{"kb", "mb", "gb"}, ending) || wanted.HasName(name)) {
				unit, longest = candidate.unit, len(ending)
			}
		}
	}
	return unit, longest > 0
}
