package joblog

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"sublet/internal/format/fileio"
	"sublet/internal/format/table"
	"sublet/internal/model/workload"
)

const (
	swfMaxJobs = 10_000_000
	// swfMaxSeconds is 90 years, so that a submit time, a wait and a run time
	// add up to a time.Duration.
	swfMaxSeconds = 90 * 365 * 24 * 3600
	// swfMaxWhole is the largest range in which a float64 tells integers apart.
	swfMaxWhole = 1 << 53
	// swfBlock is how many jobs are stored in one allocation.
	swfBlock = 1 << 12
)

var swfFields = [...]string{
	"job number", "submit time", "wait", "run time", "processors", "CPU time", "memory", "requested processors",
	"requested time", "requested memory", "status", "user", "group", "application", "queue", "partition",
	"preceding job", "think time",
}

// ReadSWF reads a job log in the Standard Workload Format. Every negative
// number becomes workload.Unknown. A log with no job is an error.
func ReadSWF(source fileio.Source) (workload.Log, error) {
	in := &table.Input{Source: source, Summary: new(table.Summary)}
	if err := in.Open(sniffSWF, nil); err != nil {
		return workload.Log{}, err
	}
	return readSWF(in)
}

func readSWF(in *table.Input) (workload.Log, error) {
	reader := swfReader{in: in, mayHaveTitle: sniffSWF(in)}
	last, err := in.EachLine(reader.line)
	if err != nil {
		return workload.Log{}, err
	}
	if reader.count == 0 {
		return workload.Log{}, in.At(last, fmt.Errorf("%w; a job is a line of 18 numbers in the Standard Workload Format", errNoJob))
	}
	return reader.header.log(slices.Concat(reader.blocks...)), nil
}

type swfReader struct {
	in *table.Input
	// mayHaveTitle is set if the file is known to be SWF, whatever it begins with.
	mayHaveTitle bool
	header       swfHeader
	blocks       [][]workload.Job
	count        int
}

func (r *swfReader) line(number int, text []byte) error {
	text = bytes.TrimSpace(text)
	if len(text) == 0 {
		return nil
	}
	if (text[0] == ';' || text[0] == '"') && swfIsComment(text) {
		return r.header.add(swfComment(text))
	}
	if r.count == swfMaxJobs {
		return fmt.Errorf("more than %d jobs, which is the limit; split the log", swfMaxJobs)
	}
	var row swfRow
	if err := row.scan(text); err != nil && !row.scanSaved(text, r.in) {
		return r.notAJob(number, text, err)
	}
	job, err := row.job()
	if err != nil {
		return err
	}
	if r.count%swfBlock == 0 {
		r.blocks = append(r.blocks, make([]workload.Job, 0, swfBlock))
	}
	last := &r.blocks[len(r.blocks)-1]
	*last = append(*last, job)
	r.count++
	return nil
}

// notAJob passes over an empty row or a title, and refuses anything else.
func (r *swfReader) notAJob(number int, text []byte, scanErr error) error {
	if len(bytes.Trim(text, ", \t\"")) == 0 {
		return nil
	}
	if r.count > 0 || !swfIsTitle(text) {
		return scanErr
	}
	if !r.mayHaveTitle {
		return fmt.Errorf("%w. For a table, name the columns, as in --columns submit=Queued,run=Seconds", scanErr)
	}
	r.in.Skip(number, "lines above the first job")
	return nil
}

// swfRow is the numbers of one line, and the first error found in them.
type swfRow struct {
	values [len(swfFields)]float64
	err    error
}

// scan reads a line's numbers, up to a comment.
func (r *swfRow) scan(text []byte) error {
	count := 0
	for at := 0; at < len(text) && text[at] != ';'; {
		if text[at] == ' ' || text[at] == '\t' {
			at++
			continue
		}
		from := at
		for at < len(text) && text[at] != ' ' && text[at] != '\t' && text[at] != ';' {
			at++
		}
		if count < len(r.values) {
			var ok bool
			if r.values[count], ok = swfNumber(text[from:at]); !ok {
				return fmt.Errorf("the %s (field %d) is %.40q, not a number; a job is 18 numbers with spaces between, and a comment begins with \";\"",
					swfFields[count], count+1, text[from:at])
			}
		}
		count++
	}
	if count != len(r.values) {
		return fmt.Errorf("the line has %d fields, and a job has 18; write -1 for what is unknown", count)
	}
	return nil
}

// swfNumber reads a finite decimal number. Nearly all are short integers, which
// it reads without strconv.
func swfNumber(text []byte) (float64, bool) {
	digits, sign := text, int64(1)
	if text[0] == '-' {
		digits, sign = text[1:], -1
	}
	var whole int64
	plain := len(digits) > 0 && len(digits) < 16
	for i := 0; plain && i < len(digits); i++ {
		plain = digits[i]-'0' <= 9
		whole = whole*10 + int64(digits[i]-'0')
	}
	if plain {
		return float64(sign * whole), true
	}
	if len(bytes.Trim(text, "0123456789+-.eE")) > 0 {
		return 0, false
	}
	value, err := strconv.ParseFloat(string(text), 64)
	return value, err == nil
}

func (r *swfRow) job() (workload.Job, error) {
	// Batch systems log "no limit" as the largest number that they can hold.
	if r.values[8] >= math.MaxInt32 {
		r.values[8] = workload.Unknown
	}
	job := workload.Job{
		Number: r.whole(0), Submit: r.seconds(1), Wait: r.seconds(2), Run: r.seconds(3), Procs: r.whole(4),
		CPU: r.seconds(5), MemoryKB: r.amount(6, swfMaxWhole), RequestedProcs: r.whole(7), RequestedTime: r.seconds(8),
		RequestedMemoryKB: r.amount(9, swfMaxWhole), Status: r.whole(10), User: r.whole(11), Group: r.whole(12),
		Application: r.whole(13), Queue: r.whole(14), Partition: r.whole(15), After: r.whole(16), Think: r.seconds(17),
	}
	return job, r.err
}

func (r *swfRow) amount(field int, limit float64) float64 {
	value := r.values[field]
	if value > limit && r.err == nil {
		r.err = fmt.Errorf("the %s (field %d) is %g, and the limit is %.0f; check its unit, or write -1", swfFields[field], field+1, value, limit)
	}
	if value < 0 || value > limit {
		return workload.Unknown
	}
	return math.Abs(value)
}

func (r *swfRow) whole(field int) int {
	value := r.amount(field, min(swfMaxWhole-1, math.MaxInt))
	if value != math.Trunc(value) && r.err == nil {
		r.err = fmt.Errorf("the %s (field %d) is %g, and must be a whole number; are the fields in order?", swfFields[field], field+1, value)
	}
	return int(value)
}

// seconds keeps a time to the microsecond.
func (r *swfRow) seconds(field int) time.Duration {
	value := r.amount(field, swfMaxSeconds)
	if value < 0 {
		return workload.Unknown
	}
	return time.Duration(value*1e6+0.5) * time.Microsecond
}

// sniffSWF looks for a job, below any title. A table whose header puts the
// fields in another order is left to the reader of tables.
func sniffSWF(in *table.Input) bool {
	if found, ok := in.FindLayout([]table.Column{jobColumns[jobSubmit], jobColumns[jobRun]}, 2); ok && !slices.Equal(found.Index, []int{1, 3}) {
		if header := in.HeadLines()[max(0, found.Above-1)]; !swfIsComment([]byte(strings.TrimSpace(header))) {
			return false
		}
	}
	for _, line := range in.HeadLines() {
		text := bytes.TrimSpace([]byte(line))
		if len(text) == 0 || swfIsComment(text) {
			continue
		}
		var row swfRow
		if row.scan(text) == nil || row.scanSaved(text, in) {
			return true
		}
	}
	return strings.HasPrefix(in.Head, "; ")
}

func swfIsComment(line []byte) bool {
	return bytes.HasPrefix(bytes.TrimPrefix(line, []byte(`"`)), []byte(";"))
}

// swfComment returns a comment's words, without the quotes and empty cells that
// a spreadsheet adds.
func swfComment(line []byte) string {
	if bare := bytes.TrimRight(line, ",;"); len(line)-len(bare) > 1 {
		line = bare
	}
	if bytes.HasPrefix(line, []byte(`"`)) {
		line = bytes.Trim(line, `"`)
	}
	return string(bytes.TrimLeft(line, "; \t"))
}

// scanSaved reads a line that has been through a spreadsheet: with commas or
// semicolons between the fields, quotes around them, or decimal commas.
func (r *swfRow) scanSaved(text []byte, in *table.Input) bool {
	line := strings.Trim(string(text), " \t,;")
	for _, delimiter := range " \t;," {
		cells, err := table.NewCSV(strings.NewReader(line), delimiter).Read()
		in.AmbiguousPoints = delimiter == ';'
		if err == nil && len(cells) == len(r.values) && r.takeCells(cells, in) {
			return true
		}
	}
	return false
}

func (r *swfRow) takeCells(cells []string, in *table.Input) bool {
	for i, cell := range cells {
		var err error
		if r.values[i], err = in.Number(strings.TrimSpace(cell)); err != nil {
			return false
		}
	}
	return true
}

// swfIsTitle reports whether a line is words, and not a damaged job.
func swfIsTitle(line []byte) bool {
	words := bytes.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t,;\"", r) })
	numbers := 0
	for _, word := range words {
		if _, ok := swfNumber(word); ok {
			numbers++
		}
	}
	return 2*numbers <= len(words) && numbers < len(swfFields)/2
}
