package joblog

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"sublet/internal/format/requestlog"
	"sublet/internal/format/table"
	"sublet/internal/model/workload"
)

// countedFrom stands for the start of a log whose times are seconds since then.
var countedFrom = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// sniffJobTable looks for a header that speaks of jobs. One that lacks a column
// is still claimed, so that the message names it.
func sniffJobTable(in *table.Input) bool {
	if _, slurm := sacctHeader(in); slurm || in.Columns["submit"] != "" {
		return true
	}
	if sniffSWF(in) {
		return false
	}
	has := func(a, b int) bool { return in.HasHeader(jobColumns[a], jobColumns[b]) }
	if requestlog.Sniff(in) {
		return has(jobSubmit, jobProcs)
	}
	return has(jobSubmit, jobRun) || has(jobSubmit, jobEnd) || in.HasHeader(table.Column{"job id", "job number"}, jobColumns[jobStart])
}

// sacctHeader finds sacct's names in a table that commas, semicolons or tabs divide.
func sacctHeader(in *table.Input) (line int, found bool) {
	for row, cells := range in.HeadRows {
		if isSacctHeader(cells) {
			return row.Above + 1, true
		}
	}
	return 0, false
}

// readJobTable reads a table with a row for each job, such as sacct's output
// that has been through a spreadsheet.
func readJobTable(in *table.Input) (workload.Log, error) {
	columns := slices.Clone(jobColumns)
	found, ok := in.FindLayout(columns, 1)
	if line, slurm := sacctHeader(in); !ok && slurm {
		return workload.Log{}, in.At(line, errors.New("sacct's output has no Submit column"+sacctRemedy))
	}
	relative := ok && countsSeconds(in, found)
	if relative {
		// Under these names the cells are left as they are, and not taken for dates.
		for _, at := range []int{jobSubmit, jobStart, jobEnd} {
			columns[at] = slices.Concat(table.Column{columns[at][0] + "_s"}, columns[at])
		}
	}
	rows, err := in.Table(columns[:1], columns[1:]...)
	if err != nil {
		return workload.Log{}, err
	}
	in.DetectDecimal(rows.Layout, jobSubmit, jobWait, jobRun, jobLimit, jobMemory, jobRequestedMemory)
	jobs, err := newJobTable(in, rows.Layout, isSacctHeader(rows.Names), relative)
	if err != nil {
		return workload.Log{}, in.At(max(1, rows.Above), err)
	}
	if err := rows.Each(func(cells []string) error { return jobs.add(rows.Line, cells) }); err != nil {
		return workload.Log{}, err
	}
	return jobs.finish()
}

// countsSeconds reports whether an early row was submitted at a number that is too small
// to be a date of any kind, or all were at whole numbers that as dates would be midnights.
func countsSeconds(in *table.Input, header table.Layout) (whole bool) {
	fractions := false
	for row, cells := range in.HeadRows {
		if row.Delimiter == header.Delimiter && row.Above >= header.Above {
			seconds, err := in.Number(table.CellAt(cells, header.Index[jobSubmit]))
			if err == nil && seconds >= 0 && seconds < 26_000 {
				return true
			}
			if err == nil && seconds >= 0 && seconds < 1e8 {
				whole, fractions = true, fractions || seconds != math.Trunc(seconds)
			}
		}
	}
	return whole && !fractions
}

// jobTable makes jobs of rows whose cells are in the order of jobColumns.
type jobTable struct {
	*builder
	table.Layout
	times timeParser
	// slurm says that the names are sacct's, and so have its meanings.
	slurm   bool
	lengths map[int]*table.LengthColumn
	// unitKB is the unit of a bare number in a column of memory, or 0.
	unitKB map[int]float64
	lastID string
}

func newJobTable(in *table.Input, found table.Layout, slurm, relative bool) (*jobTable, error) {
	t := &jobTable{
		builder: newBuilder(in), Layout: found, times: newTimeParser(in, relative), slurm: slurm,
		lengths: map[int]*table.LengthColumn{}, unitKB: map[int]float64{},
	}
	if err := t.checkColumns(); err != nil {
		return nil, err
	}
	if relative {
		t.origin = countedFrom
		in.Summary.Notef("Times are read as seconds from the start of the log.")
	}
	if !t.hasAny(jobProcs, jobRequestedProcs, jobAllocated, jobRequested) {
		in.Summary.Notef("No column counts processors, so the jobs' sizes are unknown. Name one with --columns processors=HEADER.")
	}
	t.findUnits()
	return t, nil
}

func (t *jobTable) hasAny(columns ...int) bool { return slices.ContainsFunc(columns, t.Has) }

func (t *jobTable) checkColumns() error {
	timed := t.Has(jobRun) || t.Has(jobStart) && t.Has(jobEnd)
	switch {
	case t.slurm && !t.Has(jobSubmit):
		return errors.New("sacct's output has no Submit column, so it does not say when the jobs came" + sacctRemedy)
	case t.slurm && !timed:
		return errors.New("sacct's output has neither Elapsed nor Start and End" + sacctRemedy)
	case t.slurm && !t.hasAny(jobID, jobRawID, jobUser, jobLimit, jobPartition):
		return errors.New("sacct's output has no JobID, so steps cannot be told from jobs" + sacctRemedy)
	case !timed || !t.Has(jobSubmit):
		return errors.New("a job needs a submit time, and a run time or else a start and an end; name their headers, as in --columns submit=Queued,run=Seconds")
	}
	return nil
}

func (t *jobTable) findUnits() {
	for _, column := range []int{jobWait, jobRun, jobSuspended, jobLimit, jobCPU} {
		t.lengths[column] = table.NewLengthColumn(t.in, t.Header(column), jobColumns[column])
		t.lengths[column].Slurm = t.slurm
	}
	for _, column := range []int{jobMemory, jobRequestedMemory} {
		t.unitKB[column], _ = table.MemoryUnits.Find(t.in, t.Header(column), jobColumns[column])
	}
	if t.Header(jobMemory) == "maxrss" {
		t.unitKB[jobMemory] = 1.0 / 1024
	}
}

func (t *jobTable) add(line int, cells []string) error {
	t.line = line
	id := cmp.Or(cells[jobID], cells[jobRawID])
	if parent, isStep := t.stepOf(id, cells); isStep {
		row := rowParser{table: t, cells: cells}
		var times record
		// Without its times, a step is placed by its line.
		_ = t.times.read(&times, cells[jobSubmit], cells[jobStart], "")
		t.addStep(cells[jobCluster], parent, cmp.Or(times.start, times.submit), row.memory(jobMemory)*float64(max(1, row.count(jobTasks))))
		return row.err
	}
	t.lastID = id
	record, err := t.parse(cells)
	if err != nil {
		return err
	}
	return t.builder.add(&record)
}

// stepOf returns the job that a row is a step of. An id like 12.0 or 12.server
// may also name a job of another system, or be a number that was given decimals.
func (t *jobTable) stepOf(id string, cells []string) (job string, isStep bool) {
	// sacct leaves these cells of a step empty.
	columns, filled := 0, false
	for _, column := range []int{jobUser, jobLimit, jobPartition} {
		if t.Has(column) {
			columns, filled = columns+1, filled || cells[column] != ""
		}
	}
	at := strings.IndexAny(id, ".,")
	if at <= 0 || strings.Contains(id, "[") {
		// A spreadsheet makes step 12.0 into 12.
		return id, t.slurm && !filled && (columns > 1 || columns == 1 && (id == "" || id == t.lastID))
	}
	job, step := id[:at], id[at+1:]
	if slices.Contains([]string{"batch", "extern", "interactive"}, step) || t.slurm && strings.Contains(step, "+") {
		return job, true
	}
	_, err := strconv.ParseUint(step, 10, 32)
	return job, err == nil && (job == t.lastID || t.slurm && !filled)
}
