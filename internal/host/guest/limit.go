package guest

const (
	noLimit = -1
	// leastFree is the limit below which a guest would do little but swap.
	leastFree = 32 << 20
)

// share is one job's part of the memory that the guest may take.
type share struct {
	// Bytes is the job's own size, or one of the named values of a Memory.
	Bytes int64 `json:"memory,omitempty"`
	// Sharers is the number of jobs that spare memory is divided among. Zero means one.
	Sharers int64 `json:"sharers,omitempty"`
}

// among divides m equally among a number of jobs.
func (m Memory) among(jobs int) share {
	n := int64(max(jobs, 1))
	if m.bytes > 0 {
		return share{Bytes: max(m.bytes/n, 1)}
	}
	return share{m.bytes, n}
}

func (s share) spare() bool { return s.Bytes == spareMemory || s.Bytes == autoMemory }

// of returns the job's part of some bytes that all jobs may draw on.
func (s share) of(bytes int64) int64 { return bytes / max(s.Sharers, 1) }

// limit returns the bytes that a job may have, which now holds so many.
func (s share) limit(held int64, machine machineMemory) int64 {
	switch {
	case s.Bytes == allMemory:
		return noLimit
	case s.spare():
		return max(held+s.of(machine.available-margin(machine.total)), 0)
	}
	return s.Bytes
}

// margin is for the owner's programs' code, and for what the guest takes
// between two polls.
func margin(total int64) int64 { return total / 16 }

// SpareBytes returns what spare would give a new guest now.
func SpareBytes() int64 { return SpareMemory().among(1).limit(0, readMemory()) }

// WithinFree lowers a limit to what the jobs have now and what is free, so that they
// can push out nothing more, not even a cached file. It reports false if that is
// too little to run in.
func (g *Guest) WithinFree(m Memory) (Memory, bool) {
	// The kernel starts to reclaim a little before free memory runs out.
	machine := readMemory()
	limit := max(machine.free-machine.total/64, 0)
	for _, j := range g.Jobs() {
		limit += j.current().Group.charged()
	}
	if m.bytes > 0 && m.bytes < limit {
		return m, true
	}
	return Memory{limit}, limit >= leastFree
}

// machineMemory is the memory of the machine, in bytes. Available adds to what is free
// the cached files that could be dropped.
type machineMemory struct{ total, free, available int64 }

// footprint is the memory of some processes, in bytes.
type footprint struct{ resident, private, swapped int64 }

// needed is what the processes would hold, cached files aside, if they ran.
func (f footprint) needed() int64 { return f.private + f.swapped }
