package table

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"sublet/internal/format/fileio"
)

// The limits of a table, or of any file that is read by lines.
const (
	MaxRowBytes = 1 << 20
	MaxRows     = 20_000_000
)

var (
	errRowTooLong = errors.New("the row is longer than 1 MiB, which is the limit; is a quote left open?")
	// ErrTooManyRows means that a file is past MaxRows.
	ErrTooManyRows = fmt.Errorf("more than %d rows, which is the limit; split the file", MaxRows)
)

// Reader reads the wanted columns of delimited text, wherever they stand.
type Reader struct {
	In *Input
	Layout
	Columns []Column
	// Filled is how many of the first columns must not be empty, if the file has them.
	// It starts as the number of required ones.
	Filled int
	rows   *csv.Reader
	limit  *fileio.LimitedReader
	count  int
	// Line is that of the current row.
	Line  int
	dates dateReader
}

// OpenTable finds the header, and with it the delimiter, for a command that has
// no flags for Options.
func OpenTable(source fileio.Source, required []Column, optional ...Column) (*Reader, error) {
	in := &Input{Source: source, Summary: new(Summary), flagless: true}
	if err := in.Open(func(sheet *Input) bool { return sheet.HasHeader(required...) }, nil); err != nil {
		return nil, err
	}
	return in.Table(required, optional...)
}

// Table finds the header, and with it the delimiter. The cells of the optional
// columns follow those of the required ones, and are empty if the file lacks them.
func (in *Input) Table(required []Column, optional ...Column) (*Reader, error) {
	columns := slices.Concat(required, optional)
	found, ok := in.FindLayout(columns, len(required))
	if !ok {
		return nil, in.NoHeader(required)
	}
	if err := in.CheckLayout(found, columns); err != nil {
		return nil, in.At(max(1, found.Above), err)
	}
	return in.TableAt(found, columns, len(required)), nil
}

// TableAt is Table for a layout that the caller has found by itself.
func (in *Input) TableAt(found Layout, columns []Column, required int) *Reader {
	in.detectAmbiguousPoints(found, columns)
	text := bufio.NewReader(in)
	for line := 1; line <= found.Above; line++ {
		// These lines are in the head, so reading them cannot fail.
		title, _ := text.ReadString('\n')
		if isHeader := line == found.Above && found.Names != nil; !isHeader && strings.Trim(title, delimiters+" \n") != "" {
			in.Skip(line, "lines above the table")
		}
	}
	t := &Reader{In: in, Layout: found, Columns: columns, Filled: required, Line: found.Above}
	t.limit = &fileio.LimitedReader{Reader: text, Left: MaxRowBytes, Err: errRowTooLong}
	t.rows, t.dates = NewCSV(t.limit, found.Delimiter), newDateReader(t)
	return t
}

// Skip counts the current row as left out.
func (t *Reader) Skip(reason string) { t.In.Skip(t.Line, reason) }

// Each calls use with the wanted cells of every row that is not blank. Dates have
// the year first. An error from use is returned with the file and line in front.
func (t *Reader) Each(use func(cells []string) error) error {
	cells := make([]string, len(t.Index))
	for {
		record, err := t.next()
		if errors.Is(err, io.EOF) {
			return t.dates.finish()
		}
		if err == nil {
			err = t.pick(record, cells)
		}
		if err == nil {
			err = t.dates.add(cells, use)
		}
		if err != nil {
			return t.In.At(t.Line, err)
		}
	}
}

// EachOfSome is Each for a table that must have a row. It also gives use the
// number of the row, from 1.
func (t *Reader) EachOfSome(use func(number int, cells []string) error) error {
	number := 0
	err := t.Each(func(cells []string) error {
		number++
		return use(number, cells)
	})
	if err == nil && number == 0 {
		return fmt.Errorf("%s: there are no rows below the header", t.In.Name)
	}
	return err
}

// next returns the next row that is neither blank nor the header again.
func (t *Reader) next() ([]string, error) {
	for {
		t.limit.Left = MaxRowBytes
		record, err := t.rows.Read()
		if parseErr, ok := errors.AsType[*csv.ParseError](err); ok {
			t.Line = t.Above + parseErr.StartLine
			return nil, parseErr.Err
		}
		if err != nil {
			t.Line++
			return nil, fileio.ReadError(err)
		}
		line, _ := t.rows.FieldPos(0)
		t.Line = t.Above + line
		t.count++
		switch {
		case t.count > MaxRows:
			return nil, ErrTooManyRows
		case t.isHeader(record):
			t.Skip("repeats of the header")
		case !Blank(record):
			return record, nil
		}
	}
}

func (t *Reader) isHeader(record []string) bool {
	return slices.EqualFunc(record, t.Names, func(cell, name string) bool { return FoldName(cell) == name })
}

// Blank reports whether the cells hold nothing but space.
func Blank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

func (t *Reader) pick(record, cells []string) error {
	if width := max(len(t.Names), slices.Max(t.Index)+1); t.Names != nil && !t.In.workbook && len(record) > width && !Blank(record[width:]) {
		return fmt.Errorf("the row has %d cells and the header only %d; quote a cell that holds the delimiter", len(record), width)
	}
	for i, at := range t.Index {
		cells[i] = CellAt(record, at)
		if cells[i] == "" && i < t.Filled && t.Has(i) {
			return fmt.Errorf("the row has no %s", t.Columns[i][0])
		}
	}
	t.dates.complete(record, cells)
	return nil
}

// CellAt returns a cell without the space around it, or "" if the row has none there.
func CellAt(record []string, at int) string {
	if at < 0 || at >= len(record) {
		return ""
	}
	return strings.TrimSpace(record[at])
}
