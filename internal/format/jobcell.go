package format

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"sublet/internal/model/workload"
)

// noValue reports whether a cell is a way of saying that there is none.
func noValue(cell string) bool {
	if cell != "" && '0' <= cell[0] && cell[0] <= '9' {
		return false
	}
	switch strings.ToLower(cell) {
	case "", "-", "-1", "-1.0", "unknown", "none", "unlimited", "infinite", "invalid", "partition_limit", "partition+",
		"n/a", "#n/a", "na", "nan", "nat", "null", "undefined":
		return true
	}
	return false
}

// lengthColumn reads a column of lengths of time, in the unit that its header names.
type lengthColumn struct {
	in *Input
	// name is the column's in --columns, without a unit.
	name, header string
	unit         time.Duration
	// slurm marks a column that sacct wrote, and unsaid one whose unit is assumed.
	slurm, unsaid bool
}

func newLengthColumn(in *Input, header string, wanted column) *lengthColumn {
	unit, said := columnUnit(in, header, wanted, lengthEndings)
	switch header {
	case "timelimitraw":
		unit, said = time.Minute, true
	case "elapsedraw":
		said = true
	}
	return &lengthColumn{in: in, name: strings.TrimSuffix(wanted[0], "_s"), header: cmp.Or(header, wanted[0]), unit: cmp.Or(unit, time.Second), unsaid: !said}
}

// read returns workload.Unknown for 68 years or more.
func (c *lengthColumn) read(cell string) (time.Duration, error) {
	length, err := c.in.length(cell, c.unit, c.slurm)
	if err != nil || length == 0 || !c.unsaid || strings.ContainsAny(cell, ":hms") {
		return length, err
	}
	// Slurm counts limits in minutes, and a spreadsheet makes 01:30:00 a part of a day.
	if c.slurm && (c.header == "timelimit" || c.header == "elapsed" && length < time.Second) {
		return 0, fmt.Errorf("%.60q has no unit; name it as in --columns %s_min=%s, or write it like 01:30:00", cell, c.name, c.header)
	}
	c.unsaid = false
	c.in.Summary.say("Numbers in the column %q are read as seconds. Name another unit as in --columns %s_min=%[1]s.", c.header, c.name)
	return length, nil
}

// commaNumber has a comma that cannot mark thousands.
var commaNumber = regexp.MustCompile(`^(\d[\d.]*,(\d\d?|\d{4,})|(0|\d{4,}),\d+)$`)

// settleDecimal lets a number like 12,5 in a table's first rows show that 1,234
// has decimals, and that 5.400 has none.
func (in *Input) settleDecimal(table layout, columns ...int) {
	for row, cells := range in.headRows {
		for _, column := range columns {
			cell := cellAt(cells, table.index[column])
			if in.Decimal == "" && row.delimiter == table.delimiter && row.above >= table.above && commaNumber.MatchString(cell) {
				in.Decimal = DecimalComma
				in.Summary.say("Numbers have a decimal comma, as %.60q in line %d shows.", cell, row.above+1)
			}
		}
	}
}

// amount reads a number that is not negative.
func (in *Input) amount(cell string) (float64, error) {
	if whole, err := strconv.ParseUint(cell, 10, 53); err == nil {
		return float64(whole), nil
	}
	value, err := in.number(cell)
	if value < 0 {
		return 0, fmt.Errorf("%.60q is negative", cell)
	}
	return value, err
}

// count reads a number of processors, nodes or tasks. Slurm shortens 2048 to 2K.
func (in *Input) count(cell string) (int, error) {
	digits, shortened := strings.CutSuffix(cell, "K")
	count, err := in.amount(digits)
	if shortened {
		count = math.Round(count * 1024)
	}
	if err == nil && count != math.Trunc(count) {
		err = fmt.Errorf("%.60q is not a whole number", cell)
	}
	return knownCount(count), err
}

// length reads a number of units, or a length as [days-]HH:MM:SS. Only
// Slurm's own columns may have two parts: they are MM:SS there, and elsewhere as
// likely to be HH:MM.
func (in *Input) length(cell string, unit time.Duration, slurm bool) (time.Duration, error) {
	if !strings.Contains(cell, ":") {
		if length, err := time.ParseDuration(strings.ReplaceAll(cell, " ", "")); err == nil && length >= 0 {
			return knownSeconds(length.Seconds()), nil
		}
		count, err := in.amount(cell)
		return knownSeconds(count * unit.Seconds()), err
	}
	days, clock := "0", cell
	if at := strings.LastIndexAny(cell, "-+ "); at >= 0 {
		days, clock = strings.TrimRight(cell[:at], "days, "), cell[at+1:]
	}
	parts := strings.Split(clock, ":")
	if len(parts) == 2 && !slurm {
		return 0, fmt.Errorf("%.60q may be hours and minutes, or minutes and seconds; write it like 01:30:00", cell)
	}
	wholeDays, err := strconv.ParseUint(days, 10, 32)
	valid := err == nil && len(parts) <= 3 && (len(parts) == 3 || clock == cell)
	var seconds float64
	for i, part := range parts {
		value, err := strconv.ParseFloat(strings.Replace(part, ",", ".", 1), 64)
		valid = valid && err == nil && strings.Trim(part, "0123456789.,") == "" && (i == 0 || value < 60)
		seconds = seconds*60 + value
	}
	if !valid {
		return 0, fmt.Errorf("%.60q is not a length of time, as in 2-01:30:00", cell)
	}
	return knownSeconds(float64(wholeDays)*86400 + seconds), nil
}

// memory reads an amount such as 62.50G, in KB. A bare number is in unitKB,
// and is unknown if that is 0.
func (in *Input) memory(cell string, unitKB float64) (float64, error) {
	text := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(cell), "B"), "I")
	if text != "" {
		if power := strings.IndexByte("KMGTP", text[len(text)-1]); power >= 0 {
			text, unitKB = strings.TrimSpace(text[:len(text)-1]), math.Pow(1024, float64(power))
		}
	}
	amount, err := in.amount(text)
	if err != nil && strings.Trim(text, "0123456789.,") != "" {
		err = fmt.Errorf("%.60q is not an amount of memory, as in 512M or 1.5G", cell)
	}
	if unitKB == 0 && amount > 0 {
		return workload.Unknown, err
	}
	return amount * unitKB, err
}

// resource returns one count from a list such as cpu=8,mem=24000M,node=1.
func resource(list, kind string) string {
	for item := range strings.SplitSeq(list, ",") {
		if name, count, _ := strings.Cut(item, "="); name == kind {
			return count
		}
	}
	return ""
}
