package joblog

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sublet/internal/format/table"
	"sublet/internal/model/workload"
)

// SacctCommand prints a cluster's last year in a form that sublet reads. Its
// times are seconds since 1970, which need no zone; sacct would cut a UTC offset
// off. JobName comes last because it may hold the delimiter.
const SacctCommand = "SLURM_TIME_FORMAT=%s sacct --allusers --duplicates --starttime now-52weeks --parsable2 " +
	"--format JobID,JobIDRaw,Submit,Start,End,Elapsed,Timelimit,State,NCPUS,ReqCPUS,NNodes,NTasks,ReqMem,MaxRSS,TotalCPU," +
	"User,Account,Partition,NodeList,JobName > jobs.txt"

const sacctRemedy = "; export the jobs with:\n  " + SacctCommand

var (
	errSacctEmpty    = fmt.Errorf("%w, and sacct lists only your own jobs of today unless it is told otherwise%s", errNoJob, sacctRemedy)
	errSacctNoHeader = errors.New("this looks like sacct's output with no header, so its columns are not known" + sacctRemedy)
)

var (
	sacctDelimiter = regexp.MustCompile(`^ *[A-Za-z]+([^A-Za-z0-9]+)[A-Za-z]`)
	sacctTime      = regexp.MustCompile(`^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d|\d{9,10})$`)
	sacctDashes    = regexp.MustCompile(`^-+( -+)+ *$`)
	// sacctBareRow is a row of sacct --parsable --noheader: a job's id and a state or a time.
	sacctBareRow = regexp.MustCompile(`^(.*\|)?\d+[\d_+]*(\.\w+)?\|(.*\|)?([A-Z_]{6,}( by \d+)?|\d{4}-\d\d-\d\dT[\d:]{8})(\||$)`)
)

// sacctFreeText are the columns, folded, that may hold the delimiter.
var sacctFreeText = []string{"jobname", "constraints", "comment", "admincomment", "systemcomment", "submitline", "workdir", "extra"}

// sacctLayout is how the lines of sacct's text divide into cells. sacct quotes
// nothing, so this is not CSV.
type sacctLayout struct {
	// line is the number of the header's.
	line int
	// delimiter is empty if the columns have fixed widths, which dashes then shows.
	delimiter, dashes string
	names             []string
}

// findSacctLayout looks for a header that sacct printed. It leaves commas and
// semicolons to the reader of tables, since a spreadsheet quotes cells.
func findSacctLayout(in *table.Input) (sacctLayout, bool) {
	lines := in.HeadLines()
	for i, line := range lines {
		text := sacctLayout{line: i + 1, delimiter: sacctDelimiterOf(line)}
		if i+1 < len(lines) && sacctDashes.MatchString(lines[i+1]) {
			text.delimiter, text.dashes = "", lines[i+1]
		}
		if text.delimiter == "" && text.dashes == "" {
			continue
		}
		text.names = text.split(line, nil)
		if isSacctHeader(text.names) || text.delimiter != "\t" && slices.Contains(text.names, "JobID") {
			return text, !text.wasRewritten(lines[i+1:])
		}
	}
	return sacctLayout{}, false
}

func sacctDelimiterOf(header string) string {
	found := sacctDelimiter.FindStringSubmatch(header)
	if found == nil || slices.Contains([]string{"", "_", "-", ",", ";"}, strings.Trim(found[1], ` "`)) {
		return ""
	}
	return strings.Trim(found[1], " ")
}

// wasRewritten reports whether rows that the reader of tables can split have
// quoted cells, or times that are not sacct's.
func (l *sacctLayout) wasRewritten(rows []string) bool {
	submit := slices.IndexFunc(l.names, jobColumns[jobSubmit].HasName)
	return (l.delimiter == "|" || l.delimiter == "\t") && slices.ContainsFunc(rows, func(row string) bool {
		cells := l.split(row, nil)
		if l.delimiter == "\t" && strings.Contains("\t"+row, "\t\"") {
			return true
		}
		cell := table.CellAt(cells, submit)
		return len(cells) == len(l.names) && !noValue(cell) && cell != l.names[submit] && !sacctTime.MatchString(cell)
	})
}

func sniffSacct(in *table.Input) bool {
	_, found := findSacctLayout(in)
	return found || isBareSacct(in)
}

// isBareSacct reports whether the very first line is a job.
func isBareSacct(in *table.Input) bool {
	return len(in.Columns) == 0 && sacctBareRow.MatchString(strings.TrimSpace(in.FirstLine()))
}

// isSacctHeader reports whether several of the names are sacct's own.
func isSacctHeader(names []string) bool {
	own := 0
	for _, name := range names {
		switch table.FoldName(name) {
		case "ncpus", "alloccpus", "reqcpus", "alloctres", "reqtres", "jobidraw", "elapsedraw", "maxrss", "reqmem", "nnodes":
			own += 2
		case "jobid", "submit", "elapsed", "timelimit":
			own++
		}
	}
	return own >= 3
}

func (l *sacctLayout) split(line string, cells []string) []string {
	if l.delimiter != "" {
		for cell := range strings.SplitSeq(line, l.delimiter) {
			cells = append(cells, strings.TrimSpace(cell))
		}
		return cells
	}
	cells, _ = l.splitFixed(line, cells)
	return cells
}

// splitFixed reports whether the line fits the columns. sacct cuts text short,
// but lets a length such as 10-13:27:06 push the rest of the row to the right.
func (l *sacctLayout) splitFixed(line string, cells []string) (_ []string, aligned bool) {
	aligned = true
	for dashes := range strings.FieldsSeq(l.dashes) {
		width := min(len(line), len(dashes))
		if over, _, _ := strings.Cut(line[width:], " "); over != "" {
			width += len(over)
			aligned = aligned && strings.Trim(line[:width], "0123456789:-.") == ""
		}
		cells, line = append(cells, strings.TrimSpace(line[:width])), line[min(len(line), width+1):]
	}
	return cells, aligned
}

// readSacct reads sacct's text, with delimiters or with fixed widths.
func readSacct(in *table.Input) (workload.Log, error) {
	text, found := findSacctLayout(in)
	if !found {
		if _, isTable := sacctHeader(in); isTable || len(in.Columns) > 0 {
			return readJobTable(in)
		}
		return workload.Log{}, in.At(1, errSacctNoHeader)
	}
	header, err := text.table(in)
	if err != nil {
		return workload.Log{}, in.At(text.line, err)
	}
	rows := sacctRows{sacctLayout: text, table: header, picked: make([]string, len(jobColumns))}
	if _, err := in.EachLine(rows.add); err != nil {
		return workload.Log{}, err
	}
	if rows.partial != "" {
		return workload.Log{}, in.At(rows.partialLine, rows.cutShort())
	}
	if len(header.jobs) == 0 && header.line == 0 {
		return workload.Log{}, in.At(text.line, errSacctEmpty)
	}
	return header.finish()
}

func (l *sacctLayout) table(in *table.Input) (*jobTable, error) {
	var found table.Layout
	for _, name := range l.names {
		// A field that was asked for twice says the same both times.
		if name = table.FoldName(name); slices.Contains(found.Names, name) {
			name = ""
		}
		found.Names = append(found.Names, name)
	}
	for _, wanted := range jobColumns {
		found.Index = append(found.Index, in.ColumnIndex(wanted, found.Names))
	}
	if err := in.CheckLayout(found, jobColumns); err != nil {
		return nil, err
	}
	return newJobTable(in, found, isSacctHeader(l.names) || found.Index[jobSubmit] < 0, false)
}
