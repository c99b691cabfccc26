package joblog

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"sublet/internal/format/table"
	"sublet/internal/model/workload"
)

// rowParser reads the cells of one row, and keeps the first error.
type rowParser struct {
	table   *jobTable
	cells   []string
	err     error
	remarks []string
}

// parse returns the record of a row. It stores nothing, so a row may be tried in several ways.
func (t *jobTable) parse(cells []string) (record, error) {
	row, r := rowParser{table: t, cells: cells}, newRecord()
	r.cluster, r.id = cells[jobCluster], cmp.Or(cells[jobID], cells[jobRawID])
	if number, err := strconv.ParseUint(strings.TrimSuffix(cmp.Or(cells[jobRawID], cells[jobID]), ".0"), 10, 31); err == nil {
		r.number = int(number)
	}
	r.user, r.group, r.application = row.name(jobUser), row.name(jobGroup), row.name(jobApplication)
	r.queue, r.partition = row.name(jobQueue), row.name(jobPartition)
	r.wait, r.run, r.limit, r.cpu = row.length(jobWait), row.length(jobRun), row.length(jobLimit), row.length(jobCPU)
	r.suspended = row.length(jobSuspended)
	row.readResources(&r)
	if row.err == nil {
		row.err = t.times.read(&r, cells[jobSubmit], cells[jobStart], cells[jobEnd])
	}
	row.readState(&r)
	r.remarks = append(r.remarks, row.remarks...)
	return r, row.err
}

func (row *rowParser) fail(column int, err error) {
	if err != nil && row.err == nil {
		row.err = fmt.Errorf("%s %w", cmp.Or(row.table.Header(column), jobColumns[column][0]), err)
	}
}

func (row *rowParser) name(column int) string {
	if cell := row.cells[column]; cell != "-1" {
		return cell
	}
	return ""
}

func (row *rowParser) length(column int) time.Duration {
	if noValue(row.cells[column]) {
		return workload.Unknown
	}
	length, err := row.table.lengths[column].Read(row.cells[column])
	row.fail(column, err)
	return length
}

func (row *rowParser) count(column int) int { return row.countOf(column, row.cells[column]) }

func (row *rowParser) countOf(column int, cell string) int {
	if noValue(cell) {
		return workload.Unknown
	}
	count, err := parseCount(row.table.in, cell)
	row.fail(column, err)
	return count
}

func (row *rowParser) memory(column int) float64 { return row.memoryOf(column, row.cells[column]) }

func (row *rowParser) memoryOf(column int, cell string) float64 {
	if noValue(cell) {
		return workload.Unknown
	}
	kb, err := parseMemory(row.table.in, cell, row.table.unitKB[column])
	row.fail(column, err)
	if kb < 0 {
		row.remarks = append(row.remarks, "kept with unknown memory: name its unit, as in --columns memory_mb=HEADER")
	}
	return kb
}

func (row *rowParser) readResources(r *record) {
	allocated, requested := row.cells[jobAllocated], row.cells[jobRequested]
	if r.procs = row.count(jobProcs); r.procs <= 0 {
		r.procs = row.countOf(jobAllocated, resource(allocated, "cpu"))
	}
	if r.requestedProcs = row.count(jobRequestedProcs); r.requestedProcs <= 0 {
		r.requestedProcs = row.countOf(jobRequested, resource(requested, "cpu"))
	}
	r.usedKB = row.memory(jobMemory)
	cell := row.cells[jobRequestedMemory]
	kb, size := row.memoryOf(jobRequestedMemory, strings.TrimRight(cell, "cn?")), cmp.Or(max(0, r.requestedProcs), r.procs)
	// Records from old releases of Slurm mark "for each core" by adding 2^31 MB.
	const eachCore = 1 << 31 * 1024
	switch {
	case kb >= eachCore && kb < 2*eachCore:
		kb = (kb - eachCore) * float64(size)
	case kb > 0 && strings.HasSuffix(cell, "c"):
		kb *= float64(size)
	case kb > 0 && strings.HasSuffix(cell, "n"):
		kb *= float64(row.countOf(jobNodes, cmp.Or(row.cells[jobNodes], resource(allocated, "node"), resource(requested, "node"))))
	}
	r.requestedKB = kb
	if kb <= 0 {
		r.requestedKB = row.memoryOf(jobRequested, resource(requested, "mem"))
	}
}

func (row *rowParser) readState(r *record) {
	t, state := row.table, row.cells[jobState]
	switch {
	case noValue(state) || r.setState(state):
	case t.times.relative && slices.Contains([]string{"0", "1", "5"}, state):
		r.status, _ = strconv.Atoi(state)
	default:
		row.remarks = append(row.remarks, unknownStateRemark)
	}
	// With no state, only the missing end shows that the run time is the time so far.
	if r.phase == phaseUnknown && t.Has(jobEnd) && r.end.IsZero() {
		r.phase = phaseRunning
		if r.start.IsZero() && r.run <= 0 {
			r.phase = phaseWaiting
		}
	}
	r.correctPhase(row.cells[jobNodeList], t.Has(jobStart))
}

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

// parseCount reads a number of processors, nodes or tasks. Slurm shortens 2048 to 2K.
func parseCount(in *table.Input, cell string) (int, error) {
	digits, shortened := strings.CutSuffix(cell, "K")
	count, err := in.Amount(digits)
	if shortened {
		count = math.Round(count * 1024)
	}
	if err == nil && count != math.Trunc(count) {
		err = fmt.Errorf("%.60q is not a whole number", cell)
	}
	return knownCount(count), err
}

// parseMemory reads an amount such as 62.50G, in KB. A bare number is in unitKB,
// and is unknown if that is 0.
func parseMemory(in *table.Input, cell string, unitKB float64) (float64, error) {
	text := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(cell), "B"), "I")
	if text != "" {
		if power := strings.IndexByte("KMGTP", text[len(text)-1]); power >= 0 {
			text, unitKB = strings.TrimSpace(text[:len(text)-1]), math.Pow(1024, float64(power))
		}
	}
	amount, err := in.Amount(text)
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
