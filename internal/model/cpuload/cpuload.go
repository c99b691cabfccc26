// Package cpuload describes the load on a machine: its samples over time, a forecast
// of it, the part of it that slows a job, and runs of a job that were timed under it.
package cpuload

// Machine is a machine as one job finds it.
type Machine struct {
	Name string
	// Load counts the other tasks that want a core.
	Load float64
	// Cores is at least 1. Own counts the job's processes on the machine.
	Cores, Own int
}

// Excess is the load that slows the job: the tasks beyond the free cores, for
// each core. With one core and one process it is the load itself.
func (m Machine) Excess() float64 {
	return max(0, m.Load-float64(m.Cores-m.Own)) / float64(m.Cores)
}

// Run is one recorded run of a job.
type Run struct {
	// Load is the worst among the job's machines.
	Load, Seconds float64
	// Ratio is the highest among its processes of the time spent communicating
	// over the time spent computing.
	Ratio float64
	// Processes is zero if unknown.
	Processes int
}
