package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"sublet/internal/format"
	"sublet/internal/format/fileio"
	"sublet/internal/format/table"
)

// inputFlags settle what a trace, a job log or a request log leaves in doubt.
type inputFlags struct {
	zone  zoneValue
	given table.Options
}

// register adds the flags that bear on a kind of file.
func (i *inputFlags) register(cmd *cobra.Command, kind format.Kind, zoneUsage string) {
	i.zone.register(cmd, zoneUsage)
	flags, o := cmd.Flags(), &i.given
	names := format.Names(kind)
	flags.Var(&choiceValue[string]{&o.Format, names}, "format", "the `name` of the file's format: "+strings.Join(names, ", ")+" (default: detect it)")
	flags.Var((*columnsValue)(&o.Columns), "columns", "the headers or numbers of a table's columns, as `NAME=HEADER,...`")
	flags.StringVar(&o.Sheet, "sheet", "", "the `name` of the sheet to read in a workbook")
	flags.Var(&choiceValue[table.DateOrder]{&o.Dates, []table.DateOrder{table.DayFirst, table.MonthFirst}},
		"date-order", "the `order` of a date like 03/04/2025: dmy or mdy")
	flags.Var(&choiceValue[table.RepeatedHour]{&o.Repeated, []table.RepeatedHour{table.Earlier, table.Later}},
		"repeated-hour", "`which` is meant by a local time that came twice when the clocks went back: earlier or later")
	flags.Var(&choiceValue[table.DecimalMark]{&o.Decimal, []table.DecimalMark{table.DecimalPoint, table.DecimalComma}},
		"decimal", "the `mark` before the decimals of a number: point or comma")
	if kind == format.TraceFile || kind == format.AnyKind {
		flags.Var((*yearValue)(&o.Year), "year", "the year of the newest row, if the dates have none")
		flags.StringVar(&o.Machine, "machine-name", "", "the `name` of the machine, if the file names none")
		durationFlag(cmd, &o.LongestSession, "longest-session", "a longer log-in was left open, and makes a gap (default 12h)")
	}
}

func (i *inputFlags) options() table.Options {
	options := i.given
	options.Zone = i.zone.Location
	return options
}

// readInput opens a file of a kind, has read read it, and tells on stderr what
// was settled or left out. Of a clean file there is nothing to tell.
func readInput[T any](cmd *cobra.Command, path string, options table.Options, kind format.Kind, read func(*format.File) (T, error)) (T, error) {
	return fileio.Read(path, cmd.InOrStdin(), func(source fileio.Source) (value T, err error) {
		in, err := format.Open(source, options, kind)
		if err != nil {
			return value, err
		}
		if value, err = read(in); err == nil && (!in.Clean() || len(in.Summary.Notes)+len(in.Summary.Tallies) > 0) {
			noteSummary(cmd, in.Name, in.Summary)
		}
		return value, err
	})
}

func noteSummary(cmd *cobra.Command, name string, summary *table.Summary) {
	note(cmd, "%s is read as %s.", name, summary.What)
	for _, sentence := range summary.Notes {
		note(cmd, "  %s", sentence)
	}
	for _, tally := range summary.Tallies {
		note(cmd, "  %s", tally)
	}
}

// choiceValue is a flag that takes one of a few words.
type choiceValue[T ~string] struct {
	value   *T
	choices []T
}

func (c *choiceValue[T]) Set(text string) error {
	var words []string
	for _, choice := range c.choices {
		words = append(words, string(choice))
		if strings.EqualFold(text, string(choice)) {
			*c.value = choice
			return nil
		}
	}
	return fmt.Errorf("choose from %s", strings.Join(words, ", "))
}

func (c *choiceValue[T]) String() string {
	if c.value == nil {
		return ""
	}
	return string(*c.value)
}

func (*choiceValue[T]) Type() string { return "name" }

// columnsValue is a flag like machine=PC,start=3. It may be repeated.
type columnsValue map[string]string

func (c *columnsValue) Set(text string) error {
	if *c == nil {
		*c = columnsValue{}
	}
	for pair := range strings.SplitSeq(text, ",") {
		name, header, _ := strings.Cut(pair, "=")
		if name, header = strings.TrimSpace(name), strings.TrimSpace(header); name == "" || header == "" {
			return errors.New("give each column's header or number, like machine=PC,start=3,end=4")
		}
		(*c)[name] = header
	}
	return nil
}

func (c *columnsValue) String() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(*c)) {
		pairs = append(pairs, name+"="+(*c)[name])
	}
	return strings.Join(pairs, ",")
}

func (*columnsValue) Type() string { return "columns" }

// yearValue is a flag for a year that a file may name.
type yearValue int

func (y *yearValue) Set(text string) error {
	t, err := table.ParseTime(text+"-07-01T00:00:00Z", nil)
	if err != nil {
		return errors.New("write a year from 1971 to 2199")
	}
	*y = yearValue(t.Year())
	return nil
}

func (y *yearValue) String() string { return strconv.Itoa(int(*y)) }

func (*yearValue) Type() string { return "year" }
