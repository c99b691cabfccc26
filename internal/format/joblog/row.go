package joblog

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"sublet/internal/model/workload"
)

// jobRow reads the cells of one row, and keeps the first fault.
type jobRow struct {
	table   *jobTable
	cells   []string
	err     error
	remarks []string
}

// record changes nothing, so a row may be tried in several ways.
func (t *jobTable) record(cells []string) (jobRecord, error) {
	row, r := jobRow{table: t, cells: cells}, newJobRecord()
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
		row.err = t.clock.read(&r, cells[jobSubmit], cells[jobStart], cells[jobEnd])
	}
	row.readState(&r)
	r.remarks = append(r.remarks, row.remarks...)
	return r, row.err
}

func (row *jobRow) fail(column int, err error) {
	if err != nil && row.err == nil {
		row.err = fmt.Errorf("%s %w", cmp.Or(row.table.Header(column), jobColumns[column][0]), err)
	}
}

func (row *jobRow) name(column int) string {
	if cell := row.cells[column]; cell != "-1" {
		return cell
	}
	return ""
}

func (row *jobRow) length(column int) time.Duration {
	if noValue(row.cells[column]) {
		return workload.Unknown
	}
	length, err := row.table.lengths[column].Read(row.cells[column])
	row.fail(column, err)
	return length
}

func (row *jobRow) count(column int) int { return row.countOf(column, row.cells[column]) }

func (row *jobRow) countOf(column int, cell string) int {
	if noValue(cell) {
		return workload.Unknown
	}
	count, err := parseCount(row.table.in, cell)
	row.fail(column, err)
	return count
}

func (row *jobRow) memory(column int) float64 { return row.memoryOf(column, row.cells[column]) }

func (row *jobRow) memoryOf(column int, cell string) float64 {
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

func (row *jobRow) readResources(r *jobRecord) {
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

func (row *jobRow) readState(r *jobRecord) {
	t, state := row.table, row.cells[jobState]
	switch {
	case noValue(state) || r.setState(state):
	case t.clock.relative && slices.Contains([]string{"0", "1", "5"}, state):
		r.status, _ = strconv.Atoi(state)
	default:
		row.remarks = append(row.remarks, unknownStateRemark)
	}
	// With no state, only the missing end shows that the run time is the time so far.
	if r.phase == phaseUnsaid && t.Has(jobEnd) && r.end.IsZero() {
		r.phase = phaseRunning
		if r.start.IsZero() && r.run <= 0 {
			r.phase = phaseWaiting
		}
	}
	r.correctPhase(row.cells[jobNodeList], t.Has(jobStart))
}
