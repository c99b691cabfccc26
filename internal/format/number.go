package format

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var (
	decimalNumber = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)
	// groupedNumber has marks for thousands. Its groups are the first mark, and
	// the mark before the decimals.
	groupedNumber = lazyPattern(`^[+-]?[1-9]\d{0,2}([,. '\x{a0}\x{202f}])\d{3}(?:[,. '\x{a0}\x{202f}]\d{3})*?(?:([.,])\d+)?$`)
)

// number reads a finite number, which may have a decimal comma or marks for
// thousands. One like 1,234 is an error unless Options.Decimal settles it, and
// one like 1.234 has decimals unless that says otherwise, or the table leaves it in doubt.
func (in *Input) number(cell string) (float64, error) {
	text := cell
	if marks := groupedNumber().FindStringSubmatch(cell); marks != nil {
		thousands := marks[1]
		alone := marks[2] == "" && strings.Count(cell, thousands) == 1
		switch {
		case alone && thousands == "," && in.Decimal == "":
			return 0, fmt.Errorf("%q could have thousands or decimals after its comma; %s", cell,
				in.remedy("say which with --decimal point or --decimal comma", "write decimals with a point, and no mark for thousands"))
		case alone && thousands == "." && in.Decimal == "" && in.pointsInDoubt:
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

// doubtPoints looks at a table's cells. Where the comma is the decimal mark, spreadsheets
// write semicolons, and dates with points. There a point stands for decimals only if some
// number shows it.
func (in *Input) doubtPoints(table layout, columns []column) {
	doubted, shown := table.delimiter == ';', false
	for row, cells := range in.headRows {
		for i, at := range table.index {
			cell, own := cellAt(cells, at), row.delimiter == table.delimiter
			doubted = doubted || own && columns[i].holdsTimes() && dottedDate.MatchString(cell)
			shown = shown || own && !columns[i].holdsTimes() && pointNumber.MatchString(cell)
		}
	}
	in.pointsInDoubt = doubted && !shown
}

// remedy chooses between a flag and, where the command has none, an edit.
func (in *Input) remedy(flag, edit string) string {
	if in.flagless {
		return edit
	}
	return flag
}
