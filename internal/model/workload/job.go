// Package workload holds job logs.
package workload

import "time"

// Unknown stands for a number or a length that the log does not give. Whatever
// is negative is unknown.
const Unknown = -1

// Some values of Job.Status, as the Standard Workload Format numbers them.
const (
	Failed    = 0
	Completed = 1
	Cancelled = 5
)

// Log is the jobs that one system was given.
type Log struct {
	// Start is the time from which Submit is counted, in the site's zone. It is
	// zero if the log does not say.
	Start time.Time
	// Procs is the size of the system, or 0 if the log does not say.
	Procs int
	// Interactive lists the queues whose jobs are interactive.
	Interactive []int
	// Notes are header lines that no field above stands for.
	Notes []string
	// Jobs are in the order of the file, which need not be that of Submit.
	Jobs []Job
}

// Job has the fields of the Standard Workload Format. Names are numbers.
type Job struct {
	Number            int
	Submit, Wait, Run time.Duration
	Procs             int
	// CPU is the processor time, and MemoryKB the memory, for each processor.
	CPU               time.Duration
	MemoryKB          float64
	RequestedProcs    int
	RequestedTime     time.Duration
	RequestedMemoryKB float64
	Status            int
	User, Group       int
	Application       int
	Queue, Partition  int
	// After is the number of a job that this one waited for, and Think the time
	// from its end to this one's submission.
	After int
	Think time.Duration
}

// Size returns the processors that the job asked for, or else those that it
// was given. It is not positive if neither is known.
func (j *Job) Size() int {
	if j.RequestedProcs > 0 {
		return j.RequestedProcs
	}
	return j.Procs
}

// End returns when the job ended. An unknown wait or run time counts as 0.
func (j *Job) End() time.Duration { return j.Submit + max(0, j.Wait) + max(0, j.Run) }
