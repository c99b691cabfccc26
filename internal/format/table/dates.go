package table

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// maxHeldBytes bounds the rows that wait for a date that shows the order of day and month.
const maxHeldBytes = 128 << 20

var clockOnly = regexp.MustCompile(`^\d\d?:\d\d`)

// dateReader rewrites the times in a table's rows with the year first. A row
// with a date like 03/04/2025 waits until a later one shows which is the day.
type dateReader struct {
	table   *Reader
	columns []timeColumn
	order   DateOrder
	// evidence says how the order is known.
	evidence string
	// held are the rows that wait, and ambiguous is the first one's date.
	held      []heldRow
	ambiguous string
}

// timeColumn is a wanted column of times.
type timeColumn struct {
	cell int
	// date is the place in a row of the day that goes with a time of day, or -1.
	date int
	utc  bool
}

type heldRow struct {
	line  int
	cells []string
}

func newDateReader(t *Reader) dateReader {
	d := dateReader{table: t, order: t.In.Dates, evidence: "--date-order"}
	for i, wanted := range t.Columns {
		if !wanted.HoldsTimes() || !t.Has(i) {
			continue
		}
		name := t.Header(i)
		date := slices.Index(t.Names, strings.TrimSuffix(name, "time")+"date")
		if date < 0 {
			date = slices.Index(t.Names, "date")
		}
		if date < 0 && len(d.columns) > 0 {
			date = d.columns[0].date
		}
		d.columns = append(d.columns, timeColumn{i, date, strings.HasSuffix(name, "utc")})
	}
	return d
}

// ShareADate reports whether the first two times take their day from one column.
func (t *Reader) ShareADate() bool {
	times := t.dates.columns
	return len(times) > 1 && times[0].date >= 0 && times[0].date == times[1].date
}

// complete adds to each time what another column or the header says of it.
func (d *dateReader) complete(record, cells []string) {
	for _, c := range d.columns {
		cell := cells[c.cell]
		if c.date >= 0 && clockOnly.MatchString(cell) {
			cell = strings.TrimSpace(CellAt(record, c.date) + " " + cell)
		}
		cell = d.fromNumber(cell)
		if c.utc {
			if _, err := ParseTime(cell, nil); errors.Is(err, ErrNoZone) || errors.Is(err, errYearLast) {
				cell += " UTC"
			}
		}
		cells[c.cell] = cell
	}
}

// fromNumber formats a time that is a count. The years from 1973 to 2199 do
// not overlap as a spreadsheet's days, Unix seconds and Unix milliseconds.
func (d *dateReader) fromNumber(cell string) string {
	if len(cell) < 5 || cell[4] == '-' || strings.Trim(cell, "0123456789.,") != "" {
		return cell
	}
	count, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
	summary := d.table.In.Summary
	switch {
	case err != nil:
	case count > 26_000 && count < 110_000:
		summary.Notef("Times that are numbers of five digits are read as a spreadsheet's days, counted from 1900.")
		return sheetTime(count)
	case count > 1e8 && count < 1e10:
		summary.Notef("Times that are numbers are read as seconds since 1970.")
		return time.UnixMicro(int64(math.Round(count * 1e6))).In(cmp.Or(d.table.In.Zone, time.UTC)).Format(time.RFC3339Nano)
	case count > 1e11 && count < 1e13:
		summary.Notef("Times that are numbers are read as milliseconds since 1970.")
		return time.UnixMilli(int64(count)).In(cmp.Or(d.table.In.Zone, time.UTC)).Format(time.RFC3339Nano)
	}
	return cell
}

// sheetTime formats a spreadsheet's count of days. Such counts are often cut
// to a few decimals, so one that is nearly a whole second is taken as that.
func sheetTime(days float64) string {
	t := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC).Add(time.Duration(math.Round(days*86_400e3)) * time.Millisecond)
	if whole := t.Round(time.Second); t.Sub(whole).Abs() < 5*time.Millisecond {
		t = whole
	}
	return t.Format("2006-01-02 15:04:05.999")
}

// add gives a row to use, now or once the order of dates is known.
func (d *dateReader) add(cells []string, use func([]string) error) error {
	if d.order == "" {
		d.detectOrder(cells)
	}
	if d.order == "" && d.ambiguous != "" {
		return d.hold(cells)
	}
	line := d.table.Line
	for _, row := range d.held {
		d.table.Line = row.line
		if err := d.emit(row.cells, use); err != nil {
			return err
		}
	}
	d.held, d.table.Line = nil, line
	return d.emit(cells, use)
}

// numericDate splits a date that ends in its year.
func numericDate(cell string) (first, second int, year, rest string, found bool) {
	if len(cell) > 4 && cell[4] == '-' && cell[1] != '-' && cell[2] != '-' {
		return 0, 0, "", "", false
	}
	parts := yearLast.FindStringSubmatch(cell)
	if parts == nil {
		return 0, 0, "", "", false
	}
	first, _ = strconv.Atoi(parts[1])
	second, _ = strconv.Atoi(parts[2])
	return first, second, parts[3], parts[4], true
}

// detectOrder notes the first ambiguous date, and sets the order once a date shows it.
func (d *dateReader) detectOrder(cells []string) {
	for _, c := range d.columns {
		first, second, _, _, found := numericDate(cells[c.cell])
		if !found || first == second {
			continue
		}
		if max(first, second) <= 12 {
			d.ambiguous = cmp.Or(d.ambiguous, fmt.Sprintf("%s %.60q", d.table.Columns[c.cell][0], cells[c.cell]))
			continue
		}
		leader := "day"
		d.order = DayFirst
		if second > first {
			d.order, leader = MonthFirst, "month"
		}
		d.evidence = fmt.Sprintf("%.60q in line %d", cells[c.cell], d.table.Line)
		d.table.In.Summary.Notef("Dates have the %s first, as %s shows.", leader, d.evidence)
		return
	}
}

func (d *dateReader) hold(cells []string) error {
	d.held = append(d.held, heldRow{d.table.Line, slices.Clone(cells)})
	const overhead = 100
	if int(d.table.rows.InputOffset())+len(d.held)*overhead > maxHeldBytes {
		d.table.Line = d.held[0].line
		return d.ambiguityError()
	}
	return nil
}

// emit puts the year first in a row's dates, and gives the row to use.
func (d *dateReader) emit(cells []string, use func([]string) error) error {
	for _, c := range d.columns {
		day, month, year, rest, found := numericDate(cells[c.cell])
		if !found {
			continue
		}
		if d.order == MonthFirst {
			day, month = month, day
		}
		if month > 12 && d.order != "" {
			return fmt.Errorf("%s %.60q is not a date in the order %s, which %s gave", d.table.Columns[c.cell][0], cells[c.cell], d.order, d.evidence)
		}
		if len(year) == 2 {
			d.table.In.Summary.Notef("A year of two digits is read as the last part of its date, and as one from 1971 to 2070.")
			if year < "71" {
				year = "20" + year
			} else {
				year = "19" + year
			}
		}
		cells[c.cell] = fmt.Sprintf("%s-%02d-%02d%s", year, month, day, rest)
	}
	return use(cells)
}

// finish returns an error if rows still wait.
func (d *dateReader) finish() error {
	if len(d.held) == 0 {
		return nil
	}
	return d.table.In.At(d.held[0].line, d.ambiguityError())
}

func (d *dateReader) ambiguityError() error {
	return fmt.Errorf("%s does not say which is the day and which the month, and no other date does; %s", d.ambiguous,
		d.table.In.remedy("say which with --date-order dmy or --date-order mdy", "put the year first"))
}
