package table

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"sublet/internal/model/workload"
)

// LengthColumn reads a column of lengths of time, in the unit that its header names.
type LengthColumn struct {
	in *Input
	// name is the column's name in --columns, without a unit.
	name, header string
	unit         time.Duration
	// Slurm marks a column that sacct wrote, and assumed one whose unit was not named.
	Slurm, assumed bool
}

// NewLengthColumn takes the column's folded header, which may be empty.
func NewLengthColumn(in *Input, header string, wanted Column) *LengthColumn {
	unit, named := LengthUnits.Find(in, header, wanted)
	switch header {
	case "timelimitraw":
		unit, named = time.Minute, true
	case "elapsedraw":
		named = true
	}
	return &LengthColumn{in: in, name: strings.TrimSuffix(wanted[0], "_s"), header: cmp.Or(header, wanted[0]), unit: cmp.Or(unit, time.Second), assumed: !named}
}

// Read returns workload.Unknown for 68 years or more.
func (c *LengthColumn) Read(cell string) (time.Duration, error) {
	length, err := c.in.length(cell, c.unit, c.Slurm)
	if err != nil || length == 0 || !c.assumed || strings.ContainsAny(cell, ":hms") {
		return length, err
	}
	// Slurm counts limits in minutes, and a spreadsheet makes 01:30:00 a part of a day.
	if c.Slurm && (c.header == "timelimit" || c.header == "elapsed" && length < time.Second) {
		return 0, fmt.Errorf("%.60q has no unit; name it as in --columns %s_min=%s, or write it like 01:30:00", cell, c.name, c.header)
	}
	c.assumed = false
	c.in.Summary.Notef("Numbers in the column %q are read as seconds. Name another unit as in --columns %s_min=%[1]s.", c.header, c.name)
	return length, nil
}

// length reads a number of units, or a length as [days-]HH:MM:SS. Only
// Slurm's own columns may have two parts: they are MM:SS there, and elsewhere as
// likely to be HH:MM.
func (in *Input) length(cell string, unit time.Duration, slurm bool) (time.Duration, error) {
	if !strings.Contains(cell, ":") {
		if length, err := time.ParseDuration(strings.ReplaceAll(cell, " ", "")); err == nil && length >= 0 {
			return KnownSeconds(length.Seconds()), nil
		}
		count, err := in.Amount(cell)
		return KnownSeconds(count * unit.Seconds()), err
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
	return KnownSeconds(float64(wholeDays)*86400 + seconds), nil
}

// KnownSeconds returns a length to the microsecond. Batch systems log "no limit"
// and "no value" as the largest numbers that they can hold.
func KnownSeconds(seconds float64) time.Duration {
	if seconds < 0 || seconds >= 1<<31-1 {
		return workload.Unknown
	}
	return time.Duration(seconds*1e6+0.5) * time.Microsecond
}
