package batchsim

import (
	"math"
	"time"

	"sublet/internal/model/workload"
)

// Pool is desktops that are all alike, and the terms on which they take jobs.
type Pool struct {
	Schedule    *Schedule
	Cores       int
	MemoryBytes int64
	// Speed is that of a desktop's core over that of a cluster's processor.
	Speed float64
	// Restart has a reclaimed guest lose its work, and go back to the queue.
	// Otherwise it is frozen until its desktop is lent again.
	Restart bool
	// RestartAfter is how long a guest stays frozen before it is restarted after
	// all. Zero sets no limit.
	RestartAfter time.Duration
	// Longest keeps jobs that are expected to run for longer on the cluster.
	// Zero sets no limit.
	Longest time.Duration
}

// memoryOf returns the larger of what a job asked for and what it used, in
// bytes over all its processors, or 0 if neither is known.
func memoryOf(job *workload.Job) int64 {
	const beyondAnyDesktop = 1 << 60
	perProc := max(0, job.MemoryKB, job.RequestedMemoryKB)
	return int64(min(beyondAnyDesktop, math.Ceil(perProc*1024*float64(job.Size()))))
}

// fits reports whether an empty desktop can hold the job.
func (p *Pool) fits(job *workload.Job) bool {
	return job.Size() <= p.Cores && memoryOf(job) <= p.MemoryBytes
}

// Borrowed is what the desktops did. Times are in seconds.
type Borrowed struct {
	// Fitting counts the jobs that fit one desktop, and NoMemory those of them
	// that are only assumed to, since the log does not give their memory.
	Fitting  int `json:"jobs_that_fit"`
	NoMemory int `json:"jobs_with_unknown_memory"`
	// Moved jobs began on a desktop. Each then either finished there, or lost
	// its work and was restarted on the cluster.
	Moved     int `json:"jobs_moved"`
	Finished  int `json:"jobs_finished"`
	Restarted int `json:"jobs_restarted"`
	Freezes   int `json:"freezes"`
	// LongestFreeze is the longest that a guest waited for its desktop.
	LongestFreeze float64 `json:"longest_freeze_s"`
	// CoreTime is all that guests used, and LostTime the part that was lost.
	CoreTime float64 `json:"core_s"`
	LostTime float64 `json:"lost_core_s"`
	// BusyTime is the time, summed over desktops, in which any guest ran.
	BusyTime float64 `json:"busy_s"`
	// Disturbed counts the returns that had a guest running in the minute
	// before, and Owners the desktops at which that ever happened.
	Disturbed int `json:"disturbed_returns"`
	Owners    int `json:"owners_disturbed"`
}

// Power is what machines draw, in watts, above what they would with no job.
type Power struct {
	// ClusterProc and DesktopCore are for each one that is busy.
	ClusterProc float64 `json:"cluster_processor_w"`
	DesktopCore float64 `json:"desktop_core_w"`
	// DesktopAwake is for a desktop that a guest keeps from sleeping.
	DesktopAwake float64 `json:"desktop_awake_w"`
}

const joulesInKWh = 3.6e6

// ofCluster returns the kilowatt-hours that the jobs took on the cluster.
func (p Power) ofCluster(all Summary) float64 { return p.ClusterProc * all.ClusterTime / joulesInKWh }

// ofDesktops returns those that they took on desktops, lost work included.
func (p Power) ofDesktops(b Borrowed) float64 {
	return (p.DesktopCore*b.CoreTime + p.DesktopAwake*b.BusyTime) / joulesInKWh
}
