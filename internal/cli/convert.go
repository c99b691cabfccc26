package cli

import (
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format"
	"sublet/internal/format/fileio"
	"sublet/internal/format/joblog"
	"sublet/internal/format/presence"
	"sublet/internal/format/report"
	"sublet/internal/format/requestlog"
)

type convertCommand struct {
	input  inputFlags
	gaps   gapsFile
	source string
}

func newConvert() *cobra.Command {
	var c convertCommand
	cmd := &cobra.Command{
		Use:   "convert FILE|FOLDER",
		Short: "Show what sublet understands of a log-in record, a job log or a request log",
		Long: `convert finds the format of a file from its contents, and prints it as a clean trace, SWF
or request log. What it settled and what it left out goes to standard error. Every other
command reads the same formats, so converting first is only needed to check or to keep.`,
		Example: `  sublet convert /var/log/wtmp --gaps mine.gaps.csv > mine.csv
  last -F | sublet convert - --tz Europe/Lisbon
  sublet convert export.xlsx --tz Europe/Lisbon --columns machine=Seat,start=In,end=Out`,
		RunE: c.run,
	}
	c.input.register(cmd, format.AnyKind)
	c.gaps.register(cmd)
	return cmd
}

func (c *convertCommand) run(cmd *cobra.Command, args []string) error {
	c.source = args[0]
	if err := checkFiles(args, c.gaps.path); err != nil {
		return err
	}
	if format.IsFolder(args[0]) {
		file, err := c.input.readSpans(cmd, args[0])
		if err != nil {
			return err
		}
		return c.printTrace(cmd, file)
	}
	_, err := fileio.Read(args[0], cmd.InOrStdin(), func(source fileio.Source) (*format.File, error) {
		in, err := format.Open(source, c.input.options(), format.AnyKind)
		switch {
		case err != nil:
			return nil, err
		case in.Kind() == format.TraceFile:
			file, err := in.Spans()
			if err != nil {
				return nil, err
			}
			noteSummary(cmd, in.Name, in.Summary)
			return in, c.printTrace(cmd, file)
		case c.gaps.path != "":
			note(cmd, "%s is not written: only a trace has gaps.", c.gaps.path)
		}
		if in.Kind() == format.JobLog {
			return in, c.jobs(cmd, in)
		}
		return in, c.requests(cmd, in)
	})
	return err
}

func (c *convertCommand) printTrace(cmd *cobra.Command, file presence.SpanFile) error {
	trace, err := file.Trace(presence.SpanFile{})
	if err != nil {
		return err
	}
	zone := c.input.zone.Location
	if zone == nil {
		if zone, err = file.Zone(); err != nil {
			note(cmd, "  Its times have offsets from more than one zone, so they are printed in UTC.")
			zone = time.UTC
		}
	}
	var presenceCount, gapCount int
	for _, m := range trace {
		presenceCount, gapCount = presenceCount+len(m.Presences), gapCount+len(m.Gaps)
	}
	if err := c.gaps.write(cmd, c.source, trace, zone); err != nil {
		return err
	}
	extent := trace.Extent().In(zone)
	note(cmd, "A trace of %s, with %s and %s, from %s to %s.", report.Count(len(trace), "machine"), report.Count(presenceCount, "presence"),
		report.Count(gapCount, "gap"), extent.Start.Format(time.DateOnly), extent.End.Format(time.DateOnly))
	if c.gaps.path == "" && gapCount > 0 {
		note(cmd, "This trace alone would show its gaps as absence. Add --gaps FILE to keep them.")
	}
	return presence.WriteSpans(cmd.OutOrStdout(), file.Spans, zone)
}

func (c *convertCommand) jobs(cmd *cobra.Command, in *format.File) error {
	log, err := in.Jobs()
	if err != nil {
		return err
	}
	if in.Zone != nil && !log.Start.IsZero() {
		log.Start = log.Start.In(in.Zone)
	}
	noteSummary(cmd, in.Name, in.Summary)
	note(cmd, "A job log of %s.", report.Count(len(log.Jobs), "job"))
	return joblog.WriteSWF(cmd.OutOrStdout(), log)
}

func (c *convertCommand) requests(cmd *cobra.Command, in *format.File) error {
	requests, err := in.Requests()
	if err != nil {
		return err
	}
	if in.Zone != nil {
		for i := range requests {
			requests[i].Arrival = requests[i].Arrival.In(in.Zone)
		}
	}
	noteSummary(cmd, in.Name, in.Summary)
	note(cmd, "A request log of %s.", report.Count(len(requests), "request"))
	return requestlog.Write(cmd.OutOrStdout(), requests)
}
