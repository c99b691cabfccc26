// Package joblog reads the job logs of batch systems, and writes the Standard Workload
// Format.
package joblog

import (
	"sublet/internal/format/table"
	"sublet/internal/model/workload"
)

// Reader reads a file of one format.
type Reader = func(*table.Input) (workload.Log, error)

// Formats lists the formats, the most distinctive first. The last is the one
// that sublet writes.
func Formats() []table.Format[Reader] {
	return []table.Format[Reader]{
		{Name: "sacct-json", What: "the output of sacct --json", Sniff: sniffSacctJSON, Read: readSacctJSON},
		{Name: "condor-json", What: "the output of condor_history -json", Sniff: sniffCondorJSON, Read: readCondorJSON},
		{Name: "condor", What: "the output of condor_history", Sniff: sniffCondorLong, Read: readCondorLong},
		{Name: "sacct", What: "the output of sacct", Sniff: sniffSacct, Read: readSacct},
		{Name: "jobs", What: "a table with a row for each job", Sniff: sniffJobTable, Read: readJobTable},
		{Name: "swf", What: "a job log in the Standard Workload Format", Sniff: sniffSWF, Read: readSWF},
	}
}
