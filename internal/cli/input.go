package cli

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format"
	"sublet/internal/format/fileio"
	"sublet/internal/format/presence"
	"sublet/internal/format/table"
	"sublet/internal/model/preload"
	"sublet/internal/model/workload"
)

// inputFlags settle what a trace, a job log or a request log leaves in doubt.
type inputFlags struct {
	zone  zoneValue
	given table.Options
}

// zoneUsages is the help of --tz, by the kind of file that a command reads.
var zoneUsages = map[format.Kind]string{
	format.AnyKind:    "the zone of times with no offset, and that in which times are printed (default: follow the file's offsets)",
	format.TraceFile:  "the owners' time zone, and that of times with no offset (default: follow the trace's offsets)",
	format.JobLog:     "the site's time zone, and that of times with no offset (default: the one that the log names, or UTC)",
	format.RequestLog: "the users' time zone, and that of times with no offset (default: follow the log's offsets)",
}

// register adds the flags that bear on a kind of file.
func (i *inputFlags) register(cmd *cobra.Command, kind format.Kind) {
	i.zone.register(cmd, zoneUsages[kind])
	flags, o := cmd.Flags(), &i.given
	names := format.Names(kind)
	flags.Var(choice(&o.Format, names...), "format", "the `name` of the file's format: "+spell(names)+" (default: detect it)")
	flags.Var(funcValue{"columns", "", i.addColumns}, "columns", "the headers or numbers of a table's columns, as `NAME=HEADER,...`")
	flags.StringVar(&o.Sheet, "sheet", "", "the `name` of the sheet to read in a workbook")
	flags.Var(choice(&o.Dates, table.DayFirst, table.MonthFirst), "date-order", "the `order` of a date like 03/04/2025: dmy or mdy")
	flags.Var(choice(&o.Repeated, table.Earlier, table.Later),
		"repeated-hour", "`which` is meant by a local time that came twice when the clocks went back: earlier or later")
	flags.Var(choice(&o.Decimal, table.DecimalPoint, table.DecimalComma), "decimal", "the `mark` before the decimals of a number: point or comma")
	if kind == format.TraceFile || kind == format.AnyKind {
		flags.Var(funcValue{"year", "0", i.setYear}, "year", "the year of the newest row, if the dates have none")
		flags.StringVar(&o.Machine, "machine-name", "", "the `name` of the machine, if the file names none")
		durationFlag(cmd, &o.LongestSession, "longest-session", "a longer log-in was left open, and makes a gap (default 12h)")
	}
}

// addColumns reads a --columns like machine=PC,start=3. It may be repeated.
func (i *inputFlags) addColumns(text string) error {
	if i.given.Columns == nil {
		i.given.Columns = map[string]string{}
	}
	for pair := range strings.SplitSeq(text, ",") {
		name, header, _ := strings.Cut(pair, "=")
		name, header = strings.TrimSpace(name), strings.TrimSpace(header)
		if name == "" || header == "" {
			return errors.New("give each column's header or number, like machine=PC,start=3,end=4")
		}
		i.given.Columns[name] = header
	}
	return nil
}

func (i *inputFlags) setYear(text string) error {
	t, err := table.ParseTime(text+"-07-01T00:00:00Z", nil)
	if err != nil {
		return errors.New("write a year from 1971 to 2199")
	}
	i.given.Year = t.Year()
	return nil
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

// readJobs returns the log at path, or on standard input for "-". It has at least
// one job.
func (i *inputFlags) readJobs(cmd *cobra.Command, path string) (workload.Log, error) {
	log, err := readInput(cmd, path, i.options(), format.JobLog, (*format.File).Jobs)
	if i.zone.Location != nil && !log.Start.IsZero() {
		log.Start = log.Start.In(i.zone.Location)
	}
	return log, err
}

// readRequests returns the log at path, or on standard input for "-". It has at least
// one request, and is in order of arrival.
func (i *inputFlags) readRequests(cmd *cobra.Command, path string) ([]preload.Request, error) {
	return readInput(cmd, path, i.options(), format.RequestLog, (*format.File).Requests)
}

// readSpans reads a trace's file, or a folder with one for each machine.
func (i *inputFlags) readSpans(cmd *cobra.Command, path string) (presence.SpanFile, error) {
	if !format.IsFolder(path) {
		return readInput(cmd, path, i.options(), format.TraceFile, (*format.File).Spans)
	}
	if i.given.Machine != "" {
		return presence.SpanFile{}, usagef("--machine-name goes with one file; in a folder, each file's name is its machine's")
	}
	file, summary, err := format.ReadFolder(path, i.options())
	if err == nil {
		noteSummary(cmd, path, summary)
	}
	return file, err
}

func readZoned[T any](cmd *cobra.Command, path string, zone *time.Location, parse func(fileio.Source, *time.Location) (T, error)) (T, error) {
	return fileio.Read(path, cmd.InOrStdin(), func(source fileio.Source) (T, error) { return parse(source, zone) })
}
