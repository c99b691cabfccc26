package table

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"

	"sublet/internal/format/fileio"
	"sublet/internal/format/text"
)

const (
	zipMagic            = "PK\x03\x04"
	maxWorkbookBytes    = 128 << 20
	maxWorkbookUnpacked = 512 << 20
	maxSheets           = 256
	// daysTo1904 is the difference between the two days from which workbooks count.
	daysTo1904 = 1462
	// daysMark stands before a count of days in a cell that shows a date or a time.
	daysMark = "\ue000"
)

// workbook gives each cell's value, and not its display, which may hide seconds and
// decimals. A formula's value is the one that was last saved.
type workbook struct {
	*excelize.File
	from1904 bool
}

// openWorkbook makes one of the sheets the input's content, as CSV.
func (in *Input) openWorkbook(isKnown func(*Input) bool) (err error) {
	// The library indexes by numbers that it finds in the file.
	defer func() {
		if recover() != nil {
			err = errors.New("the workbook is damaged; save it afresh, or as CSV")
		}
	}()
	book, err := readWorkbook(in.Reader)
	if err != nil {
		return err
	}
	defer book.Close()
	sheet, err := in.chooseSheet(book, isKnown)
	if err != nil {
		return err
	}
	rows, err := book.sheetText(sheet, false)
	if err != nil {
		return fmt.Errorf("the sheet %.40q cannot be read: %w", sheet, err)
	}
	in.workbook = true
	return in.readHead(rows)
}

func readWorkbook(packed io.Reader) (workbook, error) {
	tooLarge := errors.New("the workbook is larger than 128 MiB, which is the limit; save it as CSV")
	// With both limits alike, the library writes no temporary file.
	limits := excelize.Options{UnzipSizeLimit: maxWorkbookUnpacked, UnzipXMLSizeLimit: maxWorkbookUnpacked}
	file, err := excelize.OpenReader(&fileio.LimitedReader{Reader: packed, Left: maxWorkbookBytes, Err: tooLarge}, limits)
	switch {
	case errors.Is(err, tooLarge):
		return workbook{}, err
	case err != nil && strings.Contains(err.Error(), "unzip size"):
		return workbook{}, errors.New("the workbook unpacks to more than 512 MiB, which is the limit; save it as CSV")
	case err != nil:
		return workbook{}, errors.New("this is not an xlsx workbook, or it is cut short; save it afresh, or as CSV")
	case len(file.GetSheetList()) == 0:
		return workbook{}, errors.New("this is a zip archive, and not an xlsx workbook; unpack it, or save the spreadsheet as xlsx or CSV")
	case len(file.GetSheetList()) > maxSheets:
		return workbook{}, fmt.Errorf("more than %d sheets, which is the limit", maxSheets)
	}
	// The library looks for these two only under xl.
	for _, part := range []string{"styles.xml", "sharedStrings.xml"} {
		if content, atRoot := file.Pkg.Load(part); atRoot {
			file.Pkg.Store("xl/"+part, content)
			file.Styles = nil
		}
	}
	settings, err := file.GetWorkbookProps()
	if err != nil {
		return workbook{}, err
	}
	book := workbook{file, settings.Date1904 != nil && *settings.Date1904}
	return book, book.resetFormats()
}

// resetFormats leaves two number formats: a marked count of days for dates and times, and
// none for the rest. Asking for each cell's style would hold the whole sheet in memory.
func (b workbook) resetFormats() error {
	marked, err := b.NewStyle(&excelize.Style{CustomNumFmt: new(`"` + daysMark + `"0.0000000000`)})
	if err != nil {
		return err
	}
	styles := b.Styles.CellXfs.Xf
	for i := range marked {
		style, err := b.GetStyle(i)
		styles[i].NumFmtID = new(0)
		if err == nil && showsTime(style) {
			styles[i].NumFmtID = styles[marked].NumFmtID
		}
	}
	return nil
}

// formatLiterals are the parts of a number format that are shown as they stand,
// or that set a colour or a locale.
var formatLiterals = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]hms][^\]]*\]`)

// showsTime reports whether a style shows a date or a time. The built-in formats are
// those of ECMA-376, part 1, section 18.8.30.
func showsTime(style *excelize.Style) bool {
	if code := style.CustomNumFmt; code != nil {
		return strings.ContainsAny(strings.ToLower(formatLiterals.ReplaceAllString(*code, "")), "ymdhs")
	}
	id := style.NumFmt
	return id >= 14 && id <= 22 || id >= 27 && id <= 36 || id >= 45 && id <= 47 || id >= 50 && id <= 58
}

// chooseSheet returns the sheet that was named, or else the only one of a known
// format, or else the first that is not empty.
func (in *Input) chooseSheet(book workbook, isKnown func(*Input) bool) (string, error) {
	sheets := book.GetSheetList()
	if in.Sheet != "" {
		if i := slices.IndexFunc(sheets, func(name string) bool { return strings.EqualFold(name, in.Sheet) }); i >= 0 {
			return sheets[i], nil
		}
		return "", fmt.Errorf("there is no sheet %q; choose from %.40q", in.Sheet, sheets)
	}
	var filled, known []string
	for _, sheet := range sheets {
		trial := Input{Options: in.Options, Summary: new(Summary)}
		if rows, err := book.sheetText(sheet, true); err != nil || trial.readHead(rows) != nil || trial.FirstLine() == "" {
			continue
		}
		filled = append(filled, sheet)
		if isKnown(&trial) {
			known = append(known, sheet)
		}
	}
	if len(known) > 1 {
		return "", fmt.Errorf("the sheets %.40q each hold a table; %s", known, in.remedy("choose one with --sheet", "keep only one"))
	}
	chosen := slices.Concat(known, filled, sheets)[0]
	if len(filled) > 1 {
		in.Summary.Notef("Only the sheet %.40q is read; --sheet chooses another.", chosen)
	}
	return chosen, nil
}

// sheetText writes a sheet, or only its head, with a line for each row.
func (b workbook) sheetText(sheet string, headOnly bool) (io.Reader, error) {
	rows, err := b.Rows(sheet)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var written bytes.Buffer
	out := csv.NewWriter(&written)
	for number := 1; (!headOnly || written.Len() <= headBytes) && rows.Next(); number++ {
		cells, err := rows.Columns()
		size := 0
		for i, cell := range cells {
			size += len(cell)
			if strings.Contains(cell, daysMark) {
				cells[i] = b.formatDays(strings.ReplaceAll(cell, daysMark, ""))
			}
		}
		switch {
		case err != nil:
			return nil, fmt.Errorf("row %d: %w", number, err)
		case size > MaxRowBytes:
			return nil, fmt.Errorf("row %d is longer than 1 MiB, which is the limit", number)
		case written.Len() > maxWorkbookUnpacked:
			return nil, errors.New("it holds more than 512 MiB of text, which is the limit")
		}
		_ = out.Write(cells)
	}
	out.Flush()
	return text.NewReader(&written), rows.Error()
}

// formatDays formats a count of days as a date, or as hours if it is small.
func (b workbook) formatDays(value string) string {
	const lastDay = 2_958_465
	days, err := strconv.ParseFloat(value, 64)
	if inRange := days >= 0 && days <= lastDay+1; err != nil || !inRange {
		return value
	}
	if days <= 366 {
		length := time.Duration(days * float64(24*time.Hour)).Round(time.Millisecond)
		return fmt.Sprintf("%02d:%s", length/time.Hour, time.Time{}.Add(length).Format("04:05.999"))
	}
	if b.from1904 {
		days += daysTo1904
	}
	return strings.TrimSuffix(sheetTime(days), " 00:00:00")
}
