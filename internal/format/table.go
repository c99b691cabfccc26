package format

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

const (
	maxRowBytes = 1 << 20
	maxRows     = 20_000_000
)

var (
	errRowTooLong  = errors.New("the row is longer than 1 MiB, which is the limit; is a quote left open?")
	errTooManyRows = fmt.Errorf("more than %d rows, which is the limit; split the file", maxRows)
)

// table reads the wanted columns of delimited text, wherever they stand.
type table struct {
	in *Input
	layout
	columns  []column
	required int
	rows     *csv.Reader
	budget   *budgetReader
	count    int
	// line is that of the row in hand.
	line  int
	dates dateReader
}

// openTable finds the header, and with it the delimiter, for a command that has
// no flags for Options.
func openTable(source Source, columns ...column) (*table, error) {
	in := &Input{Source: source, Summary: new(Summary), flagless: true}
	if err := in.unpack(); err != nil {
		return nil, err
	}
	return in.table(columns)
}

// table finds the header, and with it the delimiter. The cells of the optional
// columns follow those of the required ones, and are empty if the file lacks them.
func (in *Input) table(required []column, optional ...column) (*table, error) {
	columns := slices.Concat(required, optional)
	found, ok := in.findLayout(columns, len(required))
	if !ok {
		return nil, in.noHeader(required)
	}
	if err := in.checkLayout(found, columns); err != nil {
		return nil, in.at(max(1, found.above), err)
	}
	return in.tableAt(found, columns, len(required)), nil
}

func (in *Input) tableAt(found layout, columns []column, required int) *table {
	in.doubtPoints(found, columns)
	text := bufio.NewReader(in)
	for line := 1; line <= found.above; line++ {
		// These lines are in the head, so reading them cannot fail.
		title, _ := text.ReadString('\n')
		if isHeader := line == found.above && found.names != nil; !isHeader && strings.Trim(title, delimiters+" \n") != "" {
			in.skip(line, "lines above the table")
		}
	}
	t := &table{in: in, layout: found, columns: columns, required: required, line: found.above}
	t.budget = &budgetReader{text, maxRowBytes, errRowTooLong}
	t.rows, t.dates = newCSV(t.budget, found.delimiter), newDateReader(t)
	return t
}

// has reports whether the file has the column of this index.
func (t *table) has(column int) bool { return t.index[column] >= 0 }

// skip counts the row in hand as left out.
func (t *table) skip(reason string) { t.in.skip(t.line, reason) }

// each calls use with the wanted cells of every row that is not blank. Those of
// the required columns are not empty, and dates have the year first. An error
// from use is returned with the file and line in front.
func (t *table) each(use func(cells []string) error) error { return t.eachSparse(t.required, use) }

// eachSparse is each for a table in which only the first so many columns must be
// filled in.
func (t *table) eachSparse(filled int, use func(cells []string) error) error {
	cells := make([]string, len(t.index))
	for {
		record, err := t.next()
		if errors.Is(err, io.EOF) {
			return t.dates.finish()
		}
		if err == nil {
			err = t.pick(record, cells, filled)
		}
		if err == nil {
			err = t.dates.pass(cells, use)
		}
		if err != nil {
			return t.in.at(t.line, err)
		}
	}
}

// next returns the next row that is neither blank nor the header again.
func (t *table) next() ([]string, error) {
	for {
		t.budget.left = maxRowBytes
		record, err := t.rows.Read()
		if parseErr, ok := errors.AsType[*csv.ParseError](err); ok {
			t.line = t.above + parseErr.StartLine
			return nil, parseErr.Err
		}
		if err != nil {
			t.line++
			return nil, readFailure(err)
		}
		line, _ := t.rows.FieldPos(0)
		t.line = t.above + line
		switch t.count++; {
		case t.count > maxRows:
			return nil, errTooManyRows
		case t.isHeader(record):
			t.skip("repeats of the header")
		case !blank(record):
			return record, nil
		}
	}
}

func (t *table) isHeader(record []string) bool {
	return slices.EqualFunc(record, t.names, func(cell, name string) bool { return foldName(cell) == name })
}

func blank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

func (t *table) pick(record, cells []string, filled int) error {
	if width := max(len(t.names), slices.Max(t.index)+1); t.names != nil && !t.in.workbook && len(record) > width && !blank(record[width:]) {
		return fmt.Errorf("the row has %d cells and the header only %d; quote a cell that holds the delimiter", len(record), width)
	}
	for i, at := range t.index {
		if cells[i] = cellAt(record, at); cells[i] == "" && i < filled {
			return fmt.Errorf("the row has no %s", t.columns[i][0])
		}
	}
	t.dates.complete(record, cells)
	return nil
}

func cellAt(record []string, at int) string {
	if at < 0 || at >= len(record) {
		return ""
	}
	return strings.TrimSpace(record[at])
}
