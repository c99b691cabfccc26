package table

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"sublet/internal/format/text"
)

var (
	decimalNumber = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)
	// groupedNumber has marks for thousands. Its groups are the first mark, and
	// the mark before the decimals.
	groupedNumber = text.LazyPattern(`^[+-]?[1-9]\d{0,2}([,. '\x{a0}\x{202f}])\d{3}(?:[,. '\x{a0}\x{202f}]\d{3})*?(?:([.,])\d+)?$`)
)

// Number reads a finite number, which may have a decimal comma or marks for
// thousands. One like 1,234 is an error unless Options.Decimal is set, and
// one like 1.234 has decimals unless that says otherwise, or AmbiguousPoints is set.
func (in *Input) Number(cell string) (float64, error) {
	text := cell
	if marks := groupedNumber().FindStringSubmatch(cell); marks != nil {
		thousands := marks[1]
		alone := marks[2] == "" && strings.Count(cell, thousands) == 1
		switch {
		case alone && thousands == "," && in.Decimal == "":
			return 0, fmt.Errorf("%q could have thousands or decimals after its comma; %s", cell,
				in.remedy("say which with --decimal point or --decimal comma", "write decimals with a point, and no mark for thousands"))
		case alone && thousands == "." && in.Decimal == "" && in.AmbiguousPoints:
			return 0, fmt.Errorf("%q could have thousands or decimals after its point; %s", cell,
				in.remedy("say which with --decimal point or --decimal comma", "write no mark for thousands, and put commas between the cells"))
		case alone && (thousands == "," && in.Decimal == DecimalComma || thousands == "." && in.Decimal != DecimalComma):
		case thousands != marks[2] || len(cell)-strings.LastIndex(cell, thousands) == len(",000"):
			text = strings.ReplaceAll(cell, thousands, "")
		}
	}
	if in.Decimal != DecimalPoint {
		text = strings.Replace(text, ",", ".", 1)
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || !decimalNumber.MatchString(text) {
		return 0, fmt.Errorf("%.60q is not a number; write it like 1800 or 1800.5", cell)
	}
	return value, nil
}

var pointNumber = regexp.MustCompile(`^(\d[\d,]*\.(\d\d?|\d{4,})|(0|\d{4,})\.\d+)$`)

var dottedDate = regexp.MustCompile(`^\d\d?\.\d\d?\.\d{2,4}\b`)

// detectAmbiguousPoints sets AmbiguousPoints from a table's first rows. Where the comma
// is the decimal mark, spreadsheets write semicolons, and dates with points. There a
// point stands for decimals only if some number shows it.
func (in *Input) detectAmbiguousPoints(header Layout, columns []Column) {
	suspect, confirmed := header.Delimiter == ';', false
	for row, cells := range in.HeadRows {
		for i, at := range header.Index {
			cell, own := CellAt(cells, at), row.Delimiter == header.Delimiter
			suspect = suspect || own && columns[i].HoldsTimes() && dottedDate.MatchString(cell)
			confirmed = confirmed || own && !columns[i].HoldsTimes() && pointNumber.MatchString(cell)
		}
	}
	in.AmbiguousPoints = suspect && !confirmed
}

// remedy chooses between a flag and, where the command has none, an edit.
func (in *Input) remedy(flag, edit string) string {
	if in.flagless {
		return edit
	}
	return flag
}

// commaNumber has a comma that cannot mark thousands.
var commaNumber = regexp.MustCompile(`^(\d[\d.]*,(\d\d?|\d{4,})|(0|\d{4,}),\d+)$`)

// DetectDecimal lets a number like 12,5 in a table's first rows show that 1,234
// has decimals, and that 5.400 has none.
func (in *Input) DetectDecimal(header Layout, columns ...int) {
	for row, cells := range in.HeadRows {
		for _, column := range columns {
			cell := CellAt(cells, header.Index[column])
			if in.Decimal == "" && row.Delimiter == header.Delimiter && row.Above >= header.Above && commaNumber.MatchString(cell) {
				in.Decimal = DecimalComma
				in.Summary.Notef("Numbers have a decimal comma, as %.60q in line %d shows.", cell, row.Above+1)
			}
		}
	}
}

// Amount reads a number that is not negative.
func (in *Input) Amount(cell string) (float64, error) {
	if whole, err := strconv.ParseUint(cell, 10, 53); err == nil {
		return float64(whole), nil
	}
	value, err := in.Number(cell)
	if value < 0 {
		return 0, fmt.Errorf("%.60q is negative", cell)
	}
	return value, err
}
