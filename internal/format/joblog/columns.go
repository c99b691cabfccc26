package joblog

import (
	"slices"

	"sublet/internal/format/table"
)

// The indexes of a job's cells in a row that has been picked from a table.
const (
	jobSubmit = iota
	jobStart
	jobEnd
	jobID
	jobRawID
	jobCluster
	jobWait
	jobRun
	jobSuspended
	jobLimit
	jobCPU
	jobState
	jobProcs
	jobRequestedProcs
	jobNodes
	jobTasks
	jobNodeList
	jobAllocated
	jobRequested
	jobMemory
	jobRequestedMemory
	jobUser
	jobGroup
	jobApplication
	jobQueue
	jobPartition
)

// jobColumns has sacct's names and the usual ones of other tables, the most
// specific first.
var jobColumns = []table.Column{
	jobSubmit: {
		"submit", "submit time", "submitted", "submitted at", "submitted on", "submission", "submission time", "submit date",
		"time submit", "qdate", "queued at", "arrival", "arrival time", "submit_s", "submit time s",
	},
	jobStart:   {"start", "start time", "started", "started at", "start date", "time start", "begin", "start_s", "start time s"},
	jobEnd:     {"end", "end time", "ended", "ended at", "end date", "time end", "finish", "finish time", "finished", "finished at", "completion time", "completed at", "end_s", "end time s"},
	jobID:      {"job", "job id", "job number", "id job", "job no", "id"},
	jobRawID:   {"job id raw"},
	jobCluster: {"cluster"},
	jobWait:    table.LengthUnits.Column("wait", "wait time", "waiting time"),
	jobRun: table.LengthUnits.Column("run", "elapsed", "elapsed raw", "elapsed time", "run time", "running time", "execution time",
		"wall time used", "wall duration", "duration", "wall time", "wall clock"),
	jobSuspended: {"suspended"},
	jobLimit: table.LengthUnits.Column("limit", "time limit", "time limit raw", "requested time", "req time", "requested wall time",
		"wall time limit", "wall time req", "estimate"),
	// sacct's CPUTime is no measure of use: it is the run time times the processors.
	jobCPU:   {"total cpu"},
	jobState: {"state", "status", "job state", "job status"},
	jobProcs: {
		"processors", "ncpus", "alloc cpus", "cpus", "cores", "procs", "nprocs", "ncores", "num cpus", "num cores", "num procs", "cpu count",
		"number of processors", "allocated processors", "number of allocated processors", "slots",
	},
	jobRequestedProcs:  {"requested processors", "req cpus", "requested cpus", "request cpus", "cpus req", "req procs", "requested cores", "requested number of processors"},
	jobNodes:           {"nodes", "nnodes", "alloc nodes", "req nodes", "num nodes"},
	jobTasks:           {"ntasks"},
	jobNodeList:        {"node list"},
	jobAllocated:       {"alloc tres"},
	jobRequested:       {"req tres"},
	jobMemory:          table.MemoryUnits.Column("memory", "max rss", "used memory", "memory used", "mem"),
	jobRequestedMemory: table.MemoryUnits.Column("requested memory", "req mem", "request memory", "mem req"),
	jobUser:            {"user", "user name", "owner", "user id", "uid"},
	jobGroup:           {"account", "group", "project", "group id", "gid"},
	jobApplication:     {"application", "app", "executable", "executable number", "program", "command", "cmd", "job name", "name"},
	jobQueue:           {"queue", "queue name", "queue number"},
	jobPartition:       {"partition", "partition number"},
}

// DistinctiveColumn has the names that a table of jobs has, and no other kind of table.
func DistinctiveColumn() table.Column {
	return slices.Concat(jobColumns[jobProcs], jobColumns[jobRequestedProcs], jobColumns[jobNodes], jobColumns[jobWait],
		jobColumns[jobLimit], table.Column{"job", "job id", "submit"})
}
